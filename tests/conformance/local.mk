# One program on the public API that every backend, device and launcher must pass; see its --help.
check_PROGRAMS += tests/conformance/conformance
tests_conformance_conformance_LDADD = libinfiniccl.la tests/reference/libreference.la -lm
tests_conformance_conformance_SOURCES = \
	tests/conformance/arguments.c \
	tests/conformance/buffer.c \
	tests/conformance/call.c \
	tests/conformance/collectives.c \
	tests/conformance/communicators.c \
	tests/conformance/conformance.h \
	tests/conformance/huge.c \
	tests/conformance/inputs.c \
	tests/conformance/launch.c \
	tests/conformance/lossy.c \
	tests/conformance/main.c \
	tests/conformance/message.c \
	tests/conformance/messages.c \
	tests/conformance/program.c \
	tests/conformance/report.c \
	tests/conformance/values.c

EXTRA_DIST += tests/conformance/compressed.sh tests/conformance/one-node.sh tests/conformance/many-nodes.sh
EXTRA_DIST += tests/conformance/domains.sh tests/conformance/huge.sh tests/conformance/ucx.sh
TESTS += tests/conformance/one-node.sh
if !SANITIZER
TESTS += tests/conformance/huge.sh
endif
TESTS += tests/conformance/many-nodes.sh
if HAVE_HWLOC
TESTS += tests/conformance/domains.sh
endif
if HAVE_ZSTD
TESTS += tests/conformance/compressed.sh
endif
if HAVE_UCX
TESTS += tests/conformance/ucx.sh
endif

# UCX hooks mmap as the sanitizers do, and under TSan the two crash together.
# When malloc puts a late-loaded library's thread-local storage 16 bytes into a page, GCC 12's
# sanitizers take the bytes before it for its bounds, and crash.
if SANITIZER
AM_TESTS_ENVIRONMENT += export SANITIZED=yes ICCL_BUILD=$(abs_builddir) UCX_MEM_EVENTS=no \
	ASAN_OPTIONS=intercept_tls_get_addr=0 \
	TSAN_OPTIONS=intercept_tls_get_addr=0:suppressions=$(abs_top_srcdir)/tests/tsan.supp;
endif
