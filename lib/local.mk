# libcore holds the whole library with its internal symbols, for unit tests and tools to link.
lib_LTLIBRARIES = libinfiniccl.la
libinfiniccl_la_SOURCES =
libinfiniccl_la_LIBADD = libcore.la
libinfiniccl_la_LDFLAGS = -version-info 0:0:0 -no-undefined -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/libinfiniccl.map
EXTRA_libinfiniccl_la_DEPENDENCIES = lib/libinfiniccl.map
EXTRA_DIST += lib/libinfiniccl.map

pkginclude_HEADERS = \
	include/infiniccl/comm.h \
	include/infiniccl/data_type.h \
	include/infiniccl/infiniccl.h \
	include/infiniccl/metric.h \
	include/infiniccl/return_status.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/infiniccl.pc

# What the SPANK plugin shares with the library. It needs nothing but libc.
BASE_SOURCE_FILES = \
	lib/settings/compress.c lib/settings/compress.h \
	lib/settings/settings.c lib/settings/settings.h \
	lib/util/clock.h \
	lib/util/error.c lib/util/error.h \
	lib/util/log.c lib/util/log.h \
	lib/util/macros.h \
	lib/util/text.c lib/util/text.h

noinst_LTLIBRARIES += libcore.la
libcore_la_CPPFLAGS = $(AM_CPPFLAGS)
libcore_la_LIBADD = -lm
libcore_la_SOURCES = $(BASE_SOURCE_FILES) \
	lib/settings/tuning.c lib/settings/tuning.h \
	lib/util/arena.c lib/util/arena.h \
	lib/util/idle.c lib/util/idle.h \
	lib/util/types.c lib/util/types.h

libcore_la_SOURCES += \
	lib/choice.c lib/choice.h \
	lib/collectives.c \
	lib/comm.c lib/comm.h \
	lib/derive.c \
	lib/group.c lib/group.h \
	lib/handles.c lib/handles.h \
	lib/job.c lib/job.h \
	lib/lifecycle.c \
	lib/memory.c \
	lib/records/record.c lib/records/record.h \
	lib/registry.c lib/registry.h \
	lib/report.c lib/report.h \
	lib/submit.c lib/submit.h \
	lib/util/mark.c lib/util/mark.h \
	pmix/subset.c pmix/subset.h
