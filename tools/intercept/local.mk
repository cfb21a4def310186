# The preloaded libraries. Never a sanitizer: they are loaded into programs that lack its runtime.
noinst_LTLIBRARIES += tools/intercept/libshim.la
tools_intercept_libshim_la_SOURCES = common/util/log.c common/util/module.c \
	tools/intercept/shim.c tools/intercept/shim.h
tools_intercept_libshim_la_CFLAGS = $(PLAIN_CFLAGS)

pkglib_LTLIBRARIES += intercept_mpi.la intercept_nccl.la
intercept_mpi_la_SOURCES = \
	tools/intercept/mpi.c tools/intercept/mpi_calls.h tools/intercept/mpi_collectives.h \
	tools/intercept/router.h
intercept_mpi_la_CFLAGS = $(PLAIN_CFLAGS)
intercept_mpi_la_LIBADD = tools/intercept/libshim.la
intercept_mpi_la_LDFLAGS = -module -avoid-version
intercept_nccl_la_SOURCES = \
	common/settings/compress.c common/settings/settings.c common/settings/task.c \
	common/util/error.c common/util/text.c \
	tools/intercept/nccl/batch.c tools/intercept/nccl/batch.h \
	tools/intercept/nccl/call.c tools/intercept/nccl/call.h \
	tools/intercept/nccl/connect.c tools/intercept/nccl/connect.h \
	tools/intercept/nccl/errors.c tools/intercept/nccl/errors.h \
	tools/intercept/nccl/libraries.c tools/intercept/nccl/libraries.h \
	tools/intercept/nccl/link.c tools/intercept/nccl/link.h \
	tools/intercept/nccl/policy.c tools/intercept/nccl/policy.h \
	tools/intercept/nccl/roll_call.c tools/intercept/nccl/roll_call.h \
	tools/intercept/nccl/router.c tools/intercept/nccl/router.h \
	tools/intercept/nccl/calls.h tools/intercept/nccl/entries.c
intercept_nccl_la_CFLAGS = $(PLAIN_CFLAGS)
intercept_nccl_la_LIBADD = tools/intercept/libshim.la
intercept_nccl_la_LDFLAGS = -module -avoid-version

if HAVE_NCCL_HEADERS
noinst_LTLIBRARIES += tools/intercept/libcheck_nccl.la
tools_intercept_libcheck_nccl_la_SOURCES = tools/intercept/nccl/check.c
tools_intercept_libcheck_nccl_la_CPPFLAGS = $(AM_CPPFLAGS) $(NCCL_CPPFLAGS)
endif

ROUTE_SOURCE_FILES = \
	tools/intercept/arity.h \
	tools/intercept/route/call.h \
	tools/intercept/route/collectives.c tools/intercept/route/collectives.h \
	tools/intercept/route/fallback.c tools/intercept/route/fallback.h \
	tools/intercept/route/fast_path.h \
	tools/intercept/route/fold.c tools/intercept/route/fold.h \
	tools/intercept/route/held.c tools/intercept/route/held.h \
	tools/intercept/route/link.c tools/intercept/route/link.h \
	tools/intercept/route/move.c tools/intercept/route/move.h \
	tools/intercept/route/reduce.c tools/intercept/route/reduce.h \
	tools/intercept/route/request.c tools/intercept/route/request.h \
	tools/intercept/route/side.c tools/intercept/route/side.h \
	tools/intercept/route/start.c \
	tools/intercept/route/types.c tools/intercept/route/types.h
noinst_LTLIBRARIES += tools/intercept/libbase.la
tools_intercept_libbase_la_SOURCES = $(BASE_SOURCE_FILES) common/util/types.c
tools_intercept_libbase_la_CFLAGS = $(AM_CFLAGS)
# libinfiniccl is loaded before a router is. Named as a file, it spares libtool's relinking.
ROUTE_LINK_FLAGS = -module -avoid-version -Wl,.libs/libinfiniccl.so

if HAVE_OMPI
pkglib_LTLIBRARIES += route_ompi.la
route_ompi_la_SOURCES = $(ROUTE_SOURCE_FILES)
route_ompi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CFLAGS)
route_ompi_la_LIBADD = tools/intercept/libbase.la
route_ompi_la_LDFLAGS = $(ROUTE_LINK_FLAGS)
EXTRA_route_ompi_la_DEPENDENCIES = libinfiniccl.la
endif

if HAVE_MPICH
pkglib_LTLIBRARIES += route_mpich.la
route_mpich_la_SOURCES = $(ROUTE_SOURCE_FILES)
route_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS)
route_mpich_la_LIBADD = tools/intercept/libbase.la
route_mpich_la_LDFLAGS = $(ROUTE_LINK_FLAGS)
EXTRA_route_mpich_la_DEPENDENCIES = libinfiniccl.la
endif
