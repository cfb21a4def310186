if HAVE_CMOCKA
check_PROGRAMS += tests/simulator/algorithms.test
TESTS += tests/simulator/algorithms.test
tests_simulator_algorithms_test_SOURCES = \
	tests/simulator/algorithms.c tests/simulator/simulator.c tests/simulator/simulator.h
tests_simulator_algorithms_test_LDADD = $(UNIT_LDADD)
endif
