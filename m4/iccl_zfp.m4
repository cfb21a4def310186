dnl ICCL_ZFP: as ICCL_PACKAGE, for zfp, which has no pkg-config file. Only its header is needed, as
dnl the library loads at run time. Sets ZFP_CPPFLAGS and HAVE_ZFP.
AC_DEFUN([ICCL_ZFP], [
AC_ARG_WITH([zfp],
  [AS_HELP_STRING([--with-zfp@<:@=PREFIX@:>@], [the codec zfp (default: if found)])],
  [], [with_zfp=check])
AS_CASE([$with_zfp], [yes|no|check], [], [ZFP_CPPFLAGS="-isystem $with_zfp/include"])
iccl_found=no
iccl_saved_flags=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $ZFP_CPPFLAGS"
AS_IF([test "$with_zfp" != no], [
  AC_MSG_CHECKING([for zfp 1])
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <zfp.h>
_Static_assert(ZFP_VERSION_MAJOR == 1, "not a release that we load");]])],
    [iccl_found=yes
     AC_DEFINE([HAVE_ZFP], [1], [Define if zfp is available.])],
    [AS_IF([test "$with_zfp" != check],
      [AC_MSG_ERROR([--with-zfp was given, but there is no zfp.h of release 1])])])
  AC_MSG_RESULT([$iccl_found])])
CPPFLAGS=$iccl_saved_flags
AC_SUBST([ZFP_CPPFLAGS])
AM_CONDITIONAL([HAVE_ZFP], [test "$iccl_found" = yes])
ICCL_SUMMARY([zfp], [$iccl_found], [the codec zfp])
])
