check_PROGRAMS += tests/devices/probe tests/devices/staging
tests_devices_probe_SOURCES = tests/devices/probe.c
tests_devices_probe_LDADD = libcore.la
tests_devices_staging_SOURCES = tests/devices/staging.c
tests_devices_staging_LDADD = libcore.la

DEVICE_TESTS = tests/devices/conformance.sh tests/devices/detection.sh tests/devices/staging.sh
TESTS += $(DEVICE_TESTS)
EXTRA_DIST += $(DEVICE_TESTS)
