MODEL_SOURCE_FILES = tests/simulator/model.c tests/simulator/model.h \
	tests/simulator/servers.c tests/simulator/servers.h

check_PROGRAMS += tests/simulator/scale
tests_simulator_scale_SOURCES = tests/simulator/scale.c $(MODEL_SOURCE_FILES)
tests_simulator_scale_LDADD = libcore.la

if HAVE_CMOCKA
SIMULATOR_TEST_FILES = \
	tests/simulator/agreement.test tests/simulator/algorithms.test \
	tests/simulator/bounds.test tests/simulator/choice.test
check_PROGRAMS += $(SIMULATOR_TEST_FILES)
TESTS += $(SIMULATOR_TEST_FILES)
tests_simulator_agreement_test_SOURCES = tests/simulator/agreement.c
tests_simulator_agreement_test_LDADD = $(UNIT_LDADD)
tests_simulator_algorithms_test_SOURCES = \
	tests/simulator/algorithms.c tests/simulator/simulator.c tests/simulator/simulator.h \
	tests/simulator/steps.h
tests_simulator_algorithms_test_LDADD = $(UNIT_LDADD)
tests_simulator_bounds_test_SOURCES = tests/simulator/bounds.c
tests_simulator_bounds_test_LDADD = $(UNIT_LDADD)
tests_simulator_choice_test_SOURCES = tests/simulator/choice.c $(MODEL_SOURCE_FILES)
tests_simulator_choice_test_LDADD = $(UNIT_LDADD)
if HAVE_HWLOC
check_PROGRAMS += tests/simulator/crossings.test
TESTS += tests/simulator/crossings.test
tests_simulator_crossings_test_SOURCES = tests/simulator/crossings.c $(MODEL_SOURCE_FILES)
tests_simulator_crossings_test_LDADD = $(UNIT_LDADD)
endif
endif
