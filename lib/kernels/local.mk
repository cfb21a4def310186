libcore_la_SOURCES += lib/kernels/kernels.h
