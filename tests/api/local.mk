# The public interface as a program sees it: headers, exported symbols, Init, handles and requests.
AM_TESTS_ENVIRONMENT += export CC='$(CC)';
TESTS += tests/api/headers.sh tests/api/exports.sh tests/api/layers.sh
EXTRA_DIST += tests/api/headers.sh tests/api/exports.sh tests/api/layers.sh

if HAVE_CMOCKA
check_PROGRAMS += tests/api/lifecycle.test
TESTS += tests/api/lifecycle.test
tests_api_lifecycle_test_SOURCES = tests/api/lifecycle.c tests/api/results.h
tests_api_lifecycle_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)

check_PROGRAMS += tests/api/requests.test
TESTS += tests/api/requests.test
tests_api_requests_test_SOURCES = tests/api/requests.c
tests_api_requests_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)
endif
