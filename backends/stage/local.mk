libcore_la_SOURCES += \
	backends/stage/cut.c backends/stage/cut.h \
	backends/stage/mirror.c backends/stage/mirror.h \
	backends/stage/round.c backends/stage/round.h \
	backends/stage/stage.c backends/stage/stage.h
