pkginclude_HEADERS += include/infiniccl/monitor.h
libcore_la_SOURCES += \
	lib/monitor/kernel.c \
	lib/monitor/monitor.c lib/monitor/monitor.h \
	lib/monitor/nvml.c \
	lib/monitor/sampler.c lib/monitor/sampler.h \
	lib/monitor/sources.h
EXTRA_DIST += examples/monitor_plugin.c
