ON_GPU_LDADD = libinfiniccl.la libcore.la tests/reference/libreference.la
check_PROGRAMS += tests/devices/kernel_speed tests/devices/kernels tests/devices/probe \
	tests/devices/staging
tests_devices_kernel_speed_SOURCES = tests/devices/kernel_speed.c tests/devices/on_gpu.h
tests_devices_kernel_speed_LDADD = $(ON_GPU_LDADD)
tests_devices_kernels_SOURCES = tests/devices/kernels.c tests/devices/on_gpu.h
tests_devices_kernels_LDADD = $(ON_GPU_LDADD)
tests_devices_probe_SOURCES = tests/devices/probe.c
tests_devices_probe_LDADD = libcore.la
tests_devices_staging_SOURCES = tests/devices/staging.c
tests_devices_staging_LDADD = libcore.la

DEVICE_TESTS = tests/devices/conformance.sh tests/devices/detection.sh tests/devices/kernels.sh \
	tests/devices/staging.sh
TESTS += $(DEVICE_TESTS)
EXTRA_DIST += $(DEVICE_TESTS)
