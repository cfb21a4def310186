# CMocka tests of the library's inner parts.
UNIT_LDADD = libcore.la $(CMOCKA_LIBS)
EXTRA_DIST += tests/unit/unit.h

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/settings.test
TESTS += tests/unit/settings.test
tests_unit_settings_test_SOURCES = tests/unit/settings.c
tests_unit_settings_test_LDADD = $(UNIT_LDADD)
endif

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/kernels.test
TESTS += tests/unit/kernels.test
tests_unit_kernels_test_SOURCES = tests/unit/kernels.c
tests_unit_kernels_test_LDADD = $(UNIT_LDADD) tests/reference/libreference.la
endif
