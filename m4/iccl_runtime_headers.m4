dnl ICCL_RUNTIME_HEADERS(name, VAR, CPPFLAGS, SOURCE): whether SOURCE, which includes a vendor's
dnl headers, compiles with CPPFLAGS. Sets VAR_CPPFLAGS and the conditional HAVE_VAR_HEADERS.
AC_DEFUN([ICCL_RUNTIME_HEADERS], [
AC_MSG_CHECKING([for the $1 headers])
$2_CPPFLAGS="$3"
iccl_saved_flags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $$2_CPPFLAGS"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[$4]])], [iccl_found=yes], [iccl_found=no])
CPPFLAGS=$iccl_saved_flags
AC_MSG_RESULT([$iccl_found])
AC_SUBST([$2_CPPFLAGS])
AM_CONDITIONAL([HAVE_$2_HEADERS], [test "$iccl_found" = yes])
ICCL_SUMMARY([$1], [$iccl_found], [a check of our tables; the runtime works without])
])
