libcore_la_SOURCES += \
	backends/hybrid/pipeline.c backends/hybrid/pipeline.h \
	backends/hybrid/bridge.c backends/hybrid/bridge.h \
	backends/hybrid/shard_map.c backends/hybrid/shard_map.h \
	backends/hybrid/hybrid.c backends/hybrid/hybrid.h
