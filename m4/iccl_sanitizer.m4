dnl ICCL_SANITIZER: sets SANITIZER_CFLAGS from --enable-sanitizer.
AC_DEFUN([ICCL_SANITIZER], [
AC_ARG_ENABLE([sanitizer],
  [AS_HELP_STRING([--enable-sanitizer=LIST], [build with -fsanitize=LIST, such as address,undefined or thread])],
  [], [enable_sanitizer=no])
AS_IF([test "$enable_sanitizer" != no],
  [SANITIZER_CFLAGS="-fsanitize=$enable_sanitizer -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_CFLAGS])
AM_CONDITIONAL([SANITIZER], [test "$enable_sanitizer" != no])
])
