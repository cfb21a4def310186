# bats tests of the commands and examples: ICCL_BUILD=<build folder> bats tests/tools
# `make check` builds the library that they preload.
check_LTLIBRARIES += tests/tools/damage.la
tests_tools_damage_la_SOURCES = tests/tools/damage.c
tests_tools_damage_la_CFLAGS = $(PLAIN_CFLAGS)
tests_tools_damage_la_LDFLAGS = -module -avoid-version -rpath /nowhere
EXTRA_DIST += $(wildcard $(srcdir)/tests/tools/*.bats) tests/tools/helpers.bash \
	tests/tools/fields.py

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/pattern.test
TESTS += tests/unit/pattern.test
tests_unit_pattern_test_SOURCES = tests/unit/pattern.c tools/bench/pattern.c
tests_unit_pattern_test_LDADD = $(CMOCKA_LIBS) tests/reference/libreference.la

if HAVE_JANSSON
check_PROGRAMS += tests/unit/verdict.test
TESTS += tests/unit/verdict.test
tests_unit_verdict_test_SOURCES = tests/unit/verdict.c tools/bench/verdict.c
tests_unit_verdict_test_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
tests_unit_verdict_test_LDADD = libtools.la $(CMOCKA_LIBS) $(JANSSON_LIBS) -lm

check_PROGRAMS += tests/unit/status.test
TESTS += tests/unit/status.test
tests_unit_status_test_SOURCES = tests/unit/status.c tools/status/judge.c tools/status/losses.c \
	tools/status/view.c
tests_unit_status_test_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
tests_unit_status_test_LDADD = libcore.la $(CMOCKA_LIBS) $(JANSSON_LIBS)
endif
endif
