libcore_la_SOURCES += \
	lib/profile.c lib/profile.h \
	lib/trace/events.c \
	lib/trace/file.c \
	lib/trace/format.h lib/trace/lane.h lib/trace/meter.h lib/trace/trace.h \
	lib/util/thread.h
