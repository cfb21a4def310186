# Fuzz targets. Each is one file that provides what fuzz.h declares, linked with the driver.
FUZZ_LDADD = tests/fuzz/libdriver.la libcore.la
check_LTLIBRARIES += tests/fuzz/libdriver.la
tests_fuzz_libdriver_la_SOURCES = tests/fuzz/driver.c tests/fuzz/fuzz.h

check_PROGRAMS += tests/fuzz/rendezvous.test
TESTS += tests/fuzz/rendezvous.test
tests_fuzz_rendezvous_test_SOURCES = tests/fuzz/rendezvous.c
tests_fuzz_rendezvous_test_LDADD = $(FUZZ_LDADD)
