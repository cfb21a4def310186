EXTRA_DIST += tests/devices/conformance.sh
TESTS += tests/devices/conformance.sh
