# The vendor backends and hybrid. tests/slurm/libraries.bats has the rest.
TESTS += tests/ccl/choice.sh
EXTRA_DIST += tests/ccl/choice.sh tests/ccl/hybrid.sh tests/ccl/ranks.bash tests/ccl/standins.bash \
	tests/ccl/standins.sh
check_PROGRAMS += tests/ccl/overhead tests/ccl/rank
tests_ccl_overhead_SOURCES = tests/ccl/overhead.c
tests_ccl_overhead_LDADD = libcore.la
tests_ccl_rank_SOURCES = tests/ccl/rank.c
tests_ccl_rank_LDADD = libinfiniccl.la

if HAVE_CMOCKA
check_PROGRAMS += tests/ccl/streams.test tests/ccl/traffic.test
TESTS += tests/ccl/hybrid.sh tests/ccl/standins.sh tests/ccl/traffic.test
tests_ccl_streams_test_SOURCES = tests/ccl/streams.c
tests_ccl_streams_test_LDADD = $(UNIT_LDADD)
tests_ccl_traffic_test_SOURCES = tests/ccl/traffic.c
tests_ccl_traffic_test_LDADD = $(UNIT_LDADD)

if HAVE_NCCL_HEADERS
check_PROGRAMS += tests/ccl/real.test
TESTS += tests/ccl/real.test
tests_ccl_real_test_SOURCES = tests/ccl/real.c
tests_ccl_real_test_CPPFLAGS = $(AM_CPPFLAGS) $(NCCL_CPPFLAGS) -DNCCL_PREFIX='"$(NCCL_PREFIX)"'
tests_ccl_real_test_LDADD = $(UNIT_LDADD)
endif
endif
