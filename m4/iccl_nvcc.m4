dnl ICCL_NVCC: as ICCL_PACKAGE, for the compiler of the GPU kernels. Sets NVCC, NVCC_CODE and HAVE_NVCC.
AC_DEFUN([ICCL_NVCC], [
AC_ARG_WITH([nvcc],
  [AS_HELP_STRING([--with-nvcc], [codecs and reductions on NVIDIA's GPUs (default: if found)])],
  [], [with_nvcc=check])
AC_ARG_VAR([NVCC], [the CUDA compiler, of release 12 or later])
AC_ARG_VAR([NVCCFLAGS], [more flags for it])
AC_ARG_VAR([CUDA_ARCHS], [the GPUs that get machine code, beside PTX for all from 75 on
  (default: those that nvcc knows of "80 90 100 120")])
iccl_found=no
AS_IF([test "$with_nvcc" != no], [
  AC_PATH_PROG([NVCC], [nvcc], [], [$PATH$PATH_SEPARATOR${CUDA_HOME:-/usr/local/cuda}/bin])])
AS_IF([test "$with_nvcc" != no && test -n "$NVCC"], [
  AC_MSG_CHECKING([whether $NVCC compiles a kernel])
  printf '%s\n' 'static_assert(__CUDACC_VER_MAJOR__ >= 12);' '__global__ void kernel() {}' >conftest.cu
  AS_IF([$NVCC $NVCCFLAGS -std=c++17 -ptx -arch=compute_75 conftest.cu >&AS_MESSAGE_LOG_FD 2>&1],
    [iccl_found=yes])
  rm -f conftest.cu conftest.ptx
  AC_MSG_RESULT([$iccl_found])])
AS_IF([test $iccl_found = yes], [
  NVCC_CODE=compute_75
  for iccl_arch in ${CUDA_ARCHS-80 90 100 120}; do
    AS_IF([test -n "$CUDA_ARCHS" || $NVCC --list-gpu-code | grep -qx "sm_$iccl_arch"],
      [NVCC_CODE="$NVCC_CODE,sm_$iccl_arch"])
  done],
  [test "$with_nvcc" = yes],
  [AC_MSG_ERROR([--with-nvcc was given, but there is no working nvcc of release 12 or later; set NVCC])])
AS_IF([test "$enable_werror" = yes], [NVCC_WARNINGS="-Werror all-warnings"])
AC_SUBST([NVCC_CODE])
AC_SUBST([NVCC_WARNINGS])
AM_CONDITIONAL([HAVE_NVCC], [test $iccl_found = yes])
ICCL_SUMMARY([nvcc], [$iccl_found], [codecs and reductions on NVIDIA's GPUs])
])
