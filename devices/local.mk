libcore_la_SOURCES += \
	devices/cambricon/cambricon.c \
	devices/cpu/cpu.c \
	devices/cuda/cuda.c devices/cuda/cuda.h \
	devices/cuda/launch.c devices/cuda/launch.h \
	devices/cuda/vendors.c \
	devices/device.h \
	devices/flags.c devices/flags.h \
	devices/kernel_call.h \
	devices/signals.c devices/signals.h \
	devices/vendor.c devices/vendor.h

if HAVE_CUDART_HEADERS
noinst_LTLIBRARIES += devices/libcheck_cuda.la
devices_libcheck_cuda_la_SOURCES = devices/cuda/check.c
devices_libcheck_cuda_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDART_CPPFLAGS)
endif

if HAVE_HIP_HEADERS
noinst_LTLIBRARIES += devices/libcheck_hip.la
devices_libcheck_hip_la_SOURCES = devices/cuda/check.c
devices_libcheck_hip_la_CPPFLAGS = $(AM_CPPFLAGS) $(HIP_CPPFLAGS) -DHIP
endif
