libcore_la_SOURCES += \
	backends/backend.c backends/backend.h \
	backends/call.h \
	backends/context.c backends/context.h \
	backends/team.c backends/team.h
