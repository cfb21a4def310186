libcore_la_SOURCES += \
	backends/backend.c backends/backend.h \
	backends/team.c backends/team.h \
	backends/call.h
