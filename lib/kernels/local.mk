libcore_la_SOURCES += \
	lib/kernels/avx2.c \
	lib/kernels/avx512.c \
	lib/kernels/kernels.c lib/kernels/kernels.h \
	lib/kernels/lanes.h \
	lib/kernels/portable.c \
	lib/kernels/sets.h \
	lib/kernels/short.h \
	lib/kernels/template.h \
	lib/kernels/vector.h \
	lib/kernels/wide.c
libcore_la_SOURCES += lib/kernels/stream.c lib/kernels/stream.h
