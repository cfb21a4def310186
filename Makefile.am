# One non-recursive build. Each folder's local.mk appends to the variables below.

ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_srcdir)/include
PLAIN_CFLAGS = -std=c11 -pthread -fvisibility=hidden $(WARN_CFLAGS)
AM_CFLAGS = $(PLAIN_CFLAGS) $(SANITIZER_CFLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_DATA =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
pkglib_LTLIBRARIES =
dist_man_MANS =
TESTS =
AM_TESTS_ENVIRONMENT =
CLEANFILES =
EXTRA_DIST = LICENSE README.md .clang-format .clang-tidy ruff.toml tests/aarch64 tests/distribution tests/rdma tests/lint tests/run \
	tests/tsan.supp $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/*.svg)

include lib/local.mk
include devices/cpu/kernels/local.mk
include devices/cpu/codecs/local.mk
include devices/cuda/kernels/local.mk
include devices/topology/local.mk
include common/trace/local.mk
include common/monitor/local.mk
include common/config/local.mk
include pmix/local.mk
include devices/local.mk
include backends/local.mk
include backends/native/local.mk
include backends/stage/local.mk
include backends/compose/local.mk
include backends/vendor/local.mk
include backends/hybrid/local.mk
include backends/mpi/local.mk

include spank/local.mk

include tools/common/local.mk
include tools/bench/local.mk
include tools/info/local.mk
include tools/intercept/local.mk
include tools/intercept/torch/local.mk
include tools/report/local.mk
include tools/status/local.mk
include tools/run/local.mk

include examples/local.mk
include contrib/local.mk
include docs/local.mk

include tests/reference/local.mk
include tests/standins/local.mk
include tests/unit/local.mk
include tests/placement/local.mk
include tests/simulator/local.mk
include tests/fuzz/local.mk
include tests/api/local.mk
include tests/compat/local.mk
include tests/conformance/local.mk
include tests/ccl/local.mk
include tests/gpu/local.mk
include tests/devices/local.mk
include tests/faults/local.mk
include tests/intercept/local.mk
include tests/jobs/local.mk
include tests/mpi/local.mk
include tests/package/local.mk
include tests/profile/local.mk
include tests/tools/local.mk
include tests/slurm/local.mk
