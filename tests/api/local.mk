# The public interface as a program sees it: headers, exported symbols, Init and handles.
AM_TESTS_ENVIRONMENT += export CC='$(CC)';
TESTS += tests/api/headers.sh tests/api/exports.sh tests/api/layers.sh
EXTRA_DIST += tests/api/headers.sh tests/api/exports.sh tests/api/layers.sh

if HAVE_CMOCKA
check_PROGRAMS += tests/api/lifecycle.test
TESTS += tests/api/lifecycle.test
tests_api_lifecycle_test_SOURCES = tests/api/lifecycle.c
tests_api_lifecycle_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)
endif
