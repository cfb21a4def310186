libcore_la_SOURCES += \
	backends/mpi/collective.c \
	backends/mpi/messages.c \
	backends/mpi/notes.c \
	backends/mpi/open.c backends/mpi/open.h \
	backends/mpi/run.c \
	backends/mpi/state.h \
	common/util/module.c common/util/module.h \
	pmix/mpi/library.c pmix/mpi/library.h \
	pmix/mpi/module.h \
	pmix/mpi/program.c pmix/mpi/program.h \
	pmix/mpi/transfers.c pmix/mpi/transfers.h \
	pmix/mpi/world.c

if HAVE_OMPI
pkglib_LTLIBRARIES += mpi_ompi.la
mpi_ompi_la_SOURCES = backends/mpi/module.c
mpi_ompi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CFLAGS)
mpi_ompi_la_LIBADD = $(OMPI_LIBS)
mpi_ompi_la_LDFLAGS = -module -avoid-version -R '$(OMPI_LIBDIR)'
endif

if HAVE_MPICH
pkglib_LTLIBRARIES += mpi_mpich.la
mpi_mpich_la_SOURCES = backends/mpi/module.c
mpi_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS)
mpi_mpich_la_LIBADD = $(MPICH_LIBS)
mpi_mpich_la_LDFLAGS = -module -avoid-version -R '$(MPICH_LIBDIR)'
endif
