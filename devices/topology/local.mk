libcore_la_SOURCES += \
	devices/topology/access.c devices/topology/access.h \
	devices/topology/adapters.c devices/topology/adapters.h \
	devices/topology/locality.h devices/topology/machine.h \
	devices/topology/numa.c devices/topology/numa.h \
	devices/topology/gpu_assignment.c devices/topology/gpu_assignment.h

if HAVE_HWLOC
libcore_la_SOURCES += devices/topology/machine.c
libcore_la_CPPFLAGS += $(HWLOC_CFLAGS)
libcore_la_LIBADD += $(HWLOC_LIBS)
else
libcore_la_SOURCES += devices/topology/absent.c
endif
