libcore_la_SOURCES += \
	backends/compose/compose.c backends/compose/compose.h \
	backends/compose/reduction.c backends/compose/reduction.h
