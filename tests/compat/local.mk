# What users of release 0.2 rely on. Its folder holds that release's files, and never changes.
# tests/tools/compat.bats opens those that are for the commands.
check_PROGRAMS += tests/compat/program.test
TESTS += tests/compat/program.test tests/compat/interface.sh
tests_compat_program_test_SOURCES = tests/compat/program.c
tests_compat_program_test_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/tests/compat/0.2
tests_compat_program_test_LDADD = libinfiniccl.la
EXTRA_DIST += tests/compat/interface.sh tests/compat/0.2
