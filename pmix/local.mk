libcore_la_SOURCES += \
	pmix/alone.c \
	pmix/barrier.c pmix/barrier.h \
	pmix/boot.h \
	pmix/client.c pmix/client.h \
	pmix/common.c pmix/common.h \
	pmix/dial.c pmix/dial.h \
	pmix/environment.c pmix/environment.h \
	pmix/exchange.c \
	pmix/id.c \
	pmix/mpi/init.c \
	pmix/net.c pmix/net.h \
	pmix/relay.c pmix/relay.h \
	pmix/server.c pmix/server.h \
	pmix/socket.c pmix/socket.h \
	pmix/wire.c pmix/wire.h

if HAVE_PMIX
libcore_la_SOURCES += pmix/connection.c pmix/connection.h pmix/modex.c pmix/modex.h pmix/pmix.c
libcore_la_CPPFLAGS += $(PMIX_CFLAGS)
libcore_la_LIBADD += $(PMIX_LIBS)
endif
