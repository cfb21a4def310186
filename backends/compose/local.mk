libcore_la_SOURCES += backends/compose/compose.c backends/compose/compose.h
