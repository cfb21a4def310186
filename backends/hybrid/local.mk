libcore_la_SOURCES += \
	backends/hybrid/pipeline.c backends/hybrid/pipeline.h \
	backends/hybrid/bridge.c backends/hybrid/bridge.h \
	backends/hybrid/shard_map.c backends/hybrid/shard_map.h \
	backends/hybrid/coded_arithmetic.c \
	backends/hybrid/coded_crossing.c \
	backends/hybrid/coded_island.c \
	backends/hybrid/coded_pipeline.c backends/hybrid/coded_pipeline.h \
	backends/hybrid/coded_slice.c backends/hybrid/coded_slice.h \
	backends/hybrid/coded_wave.h \
	backends/hybrid/hybrid.c backends/hybrid/hybrid.h
