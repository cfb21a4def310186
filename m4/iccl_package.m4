dnl ICCL_PACKAGE(name, VAR, PKG-CONFIG-MODULE, PURPOSE): an optional dependency.
dnl Offers --with-name[=PREFIX], which fails when the package is missing. Sets VAR_CFLAGS, VAR_LIBS,
dnl VAR_LIBDIR (also defined in config.h, as is VAR_PREFIX), and HAVE_VAR for both automake and
dnl config.h.
AC_DEFUN([ICCL_PACKAGE], [
AC_ARG_WITH([$1],
  [AS_HELP_STRING([--with-$1@<:@=PREFIX@:>@], [$4 (default: if found)])], [], [with_$1=check])
iccl_found=no
iccl_saved_path=$PKG_CONFIG_PATH
AS_CASE([$with_$1], [yes|no|check], [],
  [export PKG_CONFIG_PATH="$with_$1/lib/pkgconfig:$with_$1/lib64/pkgconfig"])
AS_IF([test "$with_$1" != no], [
  PKG_CHECK_MODULES([$2], [$3], [iccl_found=`$PKG_CONFIG --modversion "$3" 2>/dev/null || echo yes`], [
    AS_IF([test "$with_$1" != check],
      [AC_MSG_ERROR([--with-$1 was given, but pkg-config does not find $3])])])])
AS_IF([test "$iccl_found" != no], [
  $2_LIBDIR=`$PKG_CONFIG --variable=libdir "$3" 2>/dev/null`
  iccl_prefix=`$PKG_CONFIG --variable=prefix "$3" 2>/dev/null`
  AC_DEFINE_UNQUOTED([$2_PREFIX], ["$iccl_prefix"], [Where configure found $1.])
  AC_DEFINE([HAVE_$2], [1], [Define if $1 is available.])
  AC_DEFINE_UNQUOTED([$2_LIBDIR], ["$$2_LIBDIR"], [Where configure found the libraries of $1.])])
PKG_CONFIG_PATH=$iccl_saved_path
AC_SUBST([$2_LIBDIR])
AM_CONDITIONAL([HAVE_$2], [test "$iccl_found" != no])
ICCL_SUMMARY([$1], [$iccl_found], [$4])
])
