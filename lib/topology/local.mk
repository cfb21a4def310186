libcore_la_SOURCES += \
	lib/topology/access.c lib/topology/access.h \
	lib/topology/adapters.c lib/topology/adapters.h \
	lib/topology/machine.h \
	lib/topology/numa.c lib/topology/numa.h \
	lib/topology/seats.c lib/topology/seats.h

if HAVE_HWLOC
libcore_la_SOURCES += lib/topology/machine.c
libcore_la_CPPFLAGS += $(HWLOC_CFLAGS)
libcore_la_LIBADD += $(HWLOC_LIBS)
else
libcore_la_SOURCES += lib/topology/absent.c
endif
