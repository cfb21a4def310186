AC_PREREQ([2.69])
AC_INIT([InfiniCCL for Slurm], [0.2.0], [], [infiniccl])
AC_CONFIG_SRCDIR([include/infiniccl/infiniccl.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_CANONICAL_HOST
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
AC_SEARCH_LIBS([dlopen], [dl])

ICCL_WARNINGS
ICCL_SANITIZER

ICCL_SLURM

ICCL_PACKAGE([pmix], [PMIX], [pmix >= 3], [start-up under srun and mpirun])

ICCL_PACKAGE([hwloc], [HWLOC], [hwloc >= 2.1], [CPUs and adapters near a device])

ICCL_PACKAGE([ucx], [UCX], [ucx >= 1.12], [InfiniBand and RoCE])

ICCL_RUNTIME_HEADERS([cuda], [CUDART], [-isystem ${CUDA_HOME:-/usr/local/cuda}/include], [
#include <cuda_runtime_api.h>
_Static_assert(CUDART_VERSION >= 11000, "not a release that we load");])
ICCL_NVCC
ICCL_RUNTIME_HEADERS([hip], [HIP], [-D__HIP_PLATFORM_AMD__ -isystem ${ROCM_PATH:-/opt/rocm}/include], [
#include <hip/hip_runtime_api.h>])
ICCL_PACKAGE([yaml], [YAML], [yaml-0.1], [icclrun and --iccl-config])

ICCL_PACKAGE([jansson], [JANSSON], [jansson >= 2.7], [iccl-bench and iccl-info])
ICCL_PACKAGE([ompi], [OMPI], [ompi-c], [the ompi backend])
ICCL_PACKAGE([mpich], [MPICH], [mpich], [the mpich backend])

ICCL_PACKAGE([zstd], [ZSTD], [libzstd >= 1.4], [the codec lossless])
ICCL_ZFP

ICCL_PACKAGE([cmocka], [CMOCKA], [cmocka], [unit tests])

AC_SUBST([NCCL_PREFIX], [${CUDA_HOME:-/usr/local/cuda}])
ICCL_RUNTIME_HEADERS([nccl], [NCCL], [-isystem $NCCL_PREFIX/include], [
#include <nccl.h>
_Static_assert(NCCL_VERSION_CODE >= 21000, "not a release that we load");])

AC_CONFIG_FILES([Makefile lib/infiniccl.pc])
AC_OUTPUT
ICCL_SUMMARY_PRINT
