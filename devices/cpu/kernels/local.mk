libcore_la_SOURCES += \
	devices/cpu/kernels/avx2.c \
	devices/cpu/kernels/avx512.c \
	devices/cpu/kernels/copy.c devices/cpu/kernels/copy.h \
	devices/cpu/kernels/float8.h \
	devices/cpu/kernels/kernels.h \
	devices/cpu/kernels/lanes.h \
	devices/cpu/kernels/portable.c \
	devices/cpu/kernels/sets.c devices/cpu/kernels/sets.h \
	devices/cpu/kernels/short.h \
	devices/cpu/kernels/template.h \
	devices/cpu/kernels/vector.h \
	devices/cpu/kernels/wide.c
libcore_la_SOURCES += devices/cpu/kernels/stream.c devices/cpu/kernels/stream.h
