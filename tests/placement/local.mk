EXTRA_DIST += tests/placement/machines

if HAVE_CMOCKA
check_PROGRAMS += tests/placement/devices.test
TESTS += tests/placement/devices.test
tests_placement_devices_test_SOURCES = tests/placement/devices.c
tests_placement_devices_test_LDADD = $(UNIT_LDADD)

check_PROGRAMS += tests/placement/current.test
TESTS += tests/placement/current.test
tests_placement_current_test_SOURCES = tests/placement/current.c
tests_placement_current_test_LDADD = $(UNIT_LDADD)
EXTRA_tests_placement_current_test_DEPENDENCIES = $(STANDIN_nvidia)

if HAVE_HWLOC
check_PROGRAMS += tests/placement/distances.test
TESTS += tests/placement/distances.test
tests_placement_distances_test_SOURCES = tests/placement/distances.c
tests_placement_distances_test_LDADD = $(UNIT_LDADD)
MACHINES = tests/placement/dgx_a100.xml tests/placement/hgx_h100.xml
EXTRA_tests_placement_distances_test_DEPENDENCIES = $(MACHINES)
CLEANFILES += $(MACHINES)
$(MACHINES): tests/placement/machines
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $< $(basename $(@F)) >$@.new && mv $@.new $@
endif
endif
