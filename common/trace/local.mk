libcore_la_SOURCES += \
	lib/profile.c lib/profile.h \
	common/trace/events.c \
	common/trace/file.c \
	common/trace/format.h common/trace/lane.h common/trace/meter.h common/trace/trace.h \
	common/util/thread.h
