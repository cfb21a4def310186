# Failures, on the public API. docs/testing.md says how to run those that need a cluster.
check_PROGRAMS += tests/faults/rank
FAULT_SOURCE_FILES = tests/faults/flight.c tests/faults/flight.h tests/faults/program.h \
	tests/faults/round.c tests/faults/round.h
tests_faults_rank_SOURCES = tests/faults/rank.c $(FAULT_SOURCE_FILES)
tests_faults_rank_LDADD = libinfiniccl.la
check_PROGRAMS += tests/faults/survivor
tests_faults_survivor_SOURCES = tests/faults/survivor.c $(FAULT_SOURCE_FILES)
tests_faults_survivor_LDADD = libinfiniccl.la
check_PROGRAMS += tests/faults/signals
tests_faults_signals_SOURCES = tests/faults/signals.c
tests_faults_signals_LDADD = libinfiniccl.la
EXTRA_DIST += $(wildcard $(srcdir)/tests/faults/*.py) tests/faults/recovery \
	docs/failures.md docs/troubleshooting.md

if HAVE_CMOCKA
check_PROGRAMS += tests/faults/threads.test
TESTS += tests/faults/threads.test
tests_faults_threads_test_SOURCES = tests/faults/threads.c tests/faults/round.c
tests_faults_threads_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)
endif
