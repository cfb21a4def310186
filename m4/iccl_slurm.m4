dnl ICCL_SLURM: Slurm's headers, for the plugin, which links no Slurm library. Debian has no slurm.pc.
dnl Offers --with-slurm[=PREFIX], which fails when they are missing. Sets SLURM_CPPFLAGS, and
dnl HAVE_SLURM for automake.
AC_DEFUN([ICCL_SLURM], [
AC_ARG_WITH([slurm],
  [AS_HELP_STRING([--with-slurm@<:@=PREFIX@:>@], [the plugin that adds srun --iccl (default: if found)])],
  [], [with_slurm=check])
iccl_found=no
AS_CASE([$with_slurm], [yes|no|check], [], [
  # A plugin built from another release's headers would stop every srun.
  AS_IF([test ! -f "$with_slurm/include/slurm/spank.h"],
    [AC_MSG_ERROR([--with-slurm was given, but $with_slurm/include/slurm/spank.h does not exist])])
  # As system headers, since slurm.h does not pass our warnings.
  AS_IF([test "$with_slurm" != /usr], [SLURM_CPPFLAGS="-isystem $with_slurm/include"])])
AS_IF([test "$with_slurm" != no], [
  iccl_saved_flags=$CPPFLAGS
  CPPFLAGS="$SLURM_CPPFLAGS $CPPFLAGS"
  AC_MSG_CHECKING([for slurm/spank.h])
  AC_COMPUTE_INT([iccl_number], [SLURM_VERSION_NUMBER], [@%:@include <slurm/spank.h>], [iccl_number=])
  AS_IF([test -n "$iccl_number"], [iccl_found=`printf '%d.%02d.%d' \
    $((iccl_number / 65536)) $((iccl_number / 256 % 256)) $((iccl_number % 256))`])
  AC_MSG_RESULT([$iccl_found])
  CPPFLAGS=$iccl_saved_flags
  AS_IF([test "$iccl_found" = no && test "$with_slurm" != check],
    [AC_MSG_ERROR([--with-slurm was given, but slurm/spank.h is missing or does not compile])])])
AC_SUBST([SLURM_CPPFLAGS])
AM_CONDITIONAL([HAVE_SLURM], [test "$iccl_found" != no])
ICCL_SUMMARY([slurm], [$iccl_found], [the plugin that adds srun --iccl])
])
