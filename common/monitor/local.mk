pkginclude_HEADERS += include/infiniccl/monitor.h
libcore_la_SOURCES += \
	common/monitor/kernel.c \
	common/monitor/monitor.c common/monitor/monitor.h \
	common/monitor/nvml.c \
	common/monitor/sampler.c common/monitor/sampler.h \
	common/monitor/sources.h
EXTRA_DIST += examples/monitor_plugin.c
