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
	common/settings/compress.c common/settings/compress.h \
	common/settings/outcome.h \
	common/settings/settings.c common/settings/settings.h \
	common/settings/task.c common/settings/task.h \
	common/util/clock.h \
	common/util/error.c common/util/error.h \
	common/util/log.c common/util/log.h \
	common/util/macros.h \
	common/util/text.c common/util/text.h

noinst_LTLIBRARIES += libcore.la
libcore_la_CPPFLAGS = $(AM_CPPFLAGS)
libcore_la_LIBADD = -lm
libcore_la_SOURCES = $(BASE_SOURCE_FILES) \
	common/settings/tuning.c common/settings/tuning.h \
	common/util/arena.c common/util/arena.h \
	common/util/idle.c common/util/idle.h \
	common/util/timer.h \
	common/util/types.c common/util/types.h

libcore_la_SOURCES += \
	lib/admission.c \
	lib/agreement.c lib/agreement.h \
	lib/batch.h \
	lib/choice.c lib/choice.h \
	lib/collectives.c \
	lib/comm.h \
	lib/create.c lib/create.h \
	lib/derive.c \
	lib/enqueue.c \
	lib/foreign.c lib/foreign.h \
	lib/form.c lib/form.h \
	lib/group.c lib/group.h \
	lib/handles.c lib/handles.h \
	lib/holds.c lib/holds.h \
	lib/in_flight.c lib/in_flight.h \
	lib/job.c lib/job.h \
	lib/lifecycle.c \
	lib/loop.c lib/loop.h \
	lib/memory.c \
	lib/outcome.c lib/outcome.h \
	lib/peer_info.c lib/peer_info.h \
	lib/place.c lib/place.h \
	lib/profile_requests.c lib/profile_requests.h \
	lib/post.c lib/post.h \
	lib/postings.c lib/postings.h \
	lib/progress.c lib/progress.h \
	lib/request.c lib/request.h \
	lib/request_handles.c lib/request_handles.h \
	lib/waits.c \
	common/records/loss.h \
	common/records/record.c common/records/record.h \
	lib/registry.c lib/registry.h \
	lib/report.c lib/report.h \
	lib/shrink.c \
	lib/store_boot.c lib/store_boot.h \
	lib/submit.c lib/submit.h \
	lib/subset.h \
	common/util/signature.c common/util/signature.h \
	pmix/subset.c pmix/subset.h
