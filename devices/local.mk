libcore_la_SOURCES += \
	devices/cambricon.c \
	devices/cpu.c \
	devices/cuda.c devices/cuda.h \
	devices/cuda_vendors.c \
	devices/device.h \
	devices/vendor.c devices/vendor.h
