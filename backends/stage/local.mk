libcore_la_SOURCES += backends/stage/stage.c backends/stage/stage.h
