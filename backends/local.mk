libcore_la_SOURCES += \
	backends/backend.c backends/backend.h \
	backends/peer_info.c backends/peer_info.h \
	backends/neighbours.c backends/neighbours.h \
	backends/place.c backends/place.h \
	backends/team.c backends/team.h \
	backends/call.h
