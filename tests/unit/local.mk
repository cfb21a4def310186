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

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/codecs.test tests/unit/compression_policy.test
TESTS += tests/unit/codecs.test tests/unit/compression_policy.test
tests_unit_compression_policy_test_SOURCES = tests/unit/compression_policy.c
tests_unit_compression_policy_test_LDADD = $(UNIT_LDADD)
tests_unit_codecs_test_SOURCES = tests/unit/codecs.c
tests_unit_codecs_test_LDADD = $(UNIT_LDADD) tests/reference/libreference.la
endif

if HAVE_CMOCKA
check_LTLIBRARIES += tests/unit/libteam.la
tests_unit_libteam_la_SOURCES = tests/unit/rounds.h tests/unit/team.c tests/unit/team.h
BOOT_TEST_FILES = \
	tests/unit/boot_environment.test tests/unit/boot_id.test tests/unit/boot_strangers.test
check_PROGRAMS += $(BOOT_TEST_FILES)
TESTS += $(BOOT_TEST_FILES)
tests_unit_boot_environment_test_SOURCES = tests/unit/boot_environment.c
tests_unit_boot_environment_test_LDADD = tests/unit/libteam.la $(UNIT_LDADD)
tests_unit_boot_id_test_SOURCES = tests/unit/boot_id.c
tests_unit_boot_id_test_LDADD = tests/unit/libteam.la $(UNIT_LDADD)
tests_unit_boot_strangers_test_SOURCES = tests/unit/boot_strangers.c
tests_unit_boot_strangers_test_LDADD = tests/unit/libteam.la $(UNIT_LDADD)
endif

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/arena.test tests/unit/ring.test tests/unit/slow_link.test \
	tests/unit/tcp.test tests/unit/tuning.test tests/unit/copy_tuner.test
TESTS += tests/unit/arena.test tests/unit/ring.test tests/unit/slow_link.test \
	tests/unit/tcp.test tests/unit/tuning.test tests/unit/copy_tuner.test
tests_unit_arena_test_SOURCES = tests/unit/arena.c
tests_unit_arena_test_LDADD = $(UNIT_LDADD)
tests_unit_copy_tuner_test_SOURCES = tests/unit/copy_tuner.c
tests_unit_copy_tuner_test_LDADD = $(UNIT_LDADD)
tests_unit_ring_test_SOURCES = tests/unit/ring.c
tests_unit_ring_test_LDADD = $(UNIT_LDADD)
tests_unit_slow_link_test_SOURCES = tests/unit/slow_link.c
tests_unit_slow_link_test_LDADD = $(UNIT_LDADD)
tests_unit_tcp_test_SOURCES = tests/unit/tcp.c
tests_unit_tcp_test_LDADD = $(UNIT_LDADD)
tests_unit_tuning_test_SOURCES = tests/unit/tuning.c
tests_unit_tuning_test_LDADD = $(UNIT_LDADD)
endif
