libcore_la_SOURCES += \
	backends/hybrid/beat.c backends/hybrid/beat.h \
	backends/hybrid/bridge.c backends/hybrid/bridge.h \
	backends/hybrid/chart.c backends/hybrid/chart.h \
	backends/hybrid/hybrid.c backends/hybrid/hybrid.h
