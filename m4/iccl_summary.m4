dnl ICCL_SUMMARY(NAME, FOUND, PURPOSE): one line of the table that ends configure.
dnl ICCL_BUILT collects NAME=FOUND for iccl-info.
AC_DEFUN([ICCL_SUMMARY], [
AC_SUBST([ICCL_BUILT], ["${ICCL_BUILT:+$ICCL_BUILT }$1=$2"])
iccl_summary="$iccl_summary
`printf '  %-10s %-12s %s' "$1" "$2" "$3"`"
])

AC_DEFUN([ICCL_SUMMARY_PRINT], [
printf '\n%s, to be installed in %s%s\n\n' "$PACKAGE_STRING" "$prefix" "$iccl_summary"
])
