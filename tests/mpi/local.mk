# Programs for tests/tools/mpi.bats and tests/slurm/mpi.bats.
check_PROGRAMS += tests/mpi/trouble
tests_mpi_trouble_LDADD = libinfiniccl.la

if HAVE_OMPI
check_PROGRAMS += tests/mpi/app_ompi tests/mpi/old_ompi tests/mpi/requests_ompi
tests_mpi_app_ompi_SOURCES = tests/mpi/app.c
tests_mpi_app_ompi_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CFLAGS)
tests_mpi_app_ompi_LDADD = libinfiniccl.la $(OMPI_LIBS)
tests_mpi_old_ompi_SOURCES = tests/mpi/app.c
tests_mpi_old_ompi_CPPFLAGS = $(tests_mpi_app_ompi_CPPFLAGS) -DWITHOUT_MPI_INIT
tests_mpi_old_ompi_LDADD = $(tests_mpi_app_ompi_LDADD)
tests_mpi_requests_ompi_SOURCES = tests/mpi/requests.c
tests_mpi_requests_ompi_CPPFLAGS = $(tests_mpi_app_ompi_CPPFLAGS)
tests_mpi_requests_ompi_LDADD = $(tests_mpi_app_ompi_LDADD)
endif

if HAVE_MPICH
check_PROGRAMS += tests/mpi/app_mpich tests/mpi/old_mpich tests/mpi/requests_mpich
tests_mpi_app_mpich_SOURCES = tests/mpi/app.c
tests_mpi_app_mpich_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS)
tests_mpi_app_mpich_LDADD = libinfiniccl.la $(MPICH_LIBS)
tests_mpi_old_mpich_SOURCES = tests/mpi/app.c
tests_mpi_old_mpich_CPPFLAGS = $(tests_mpi_app_mpich_CPPFLAGS) -DWITHOUT_MPI_INIT
tests_mpi_old_mpich_LDADD = $(tests_mpi_app_mpich_LDADD)
tests_mpi_requests_mpich_SOURCES = tests/mpi/requests.c
tests_mpi_requests_mpich_CPPFLAGS = $(tests_mpi_app_mpich_CPPFLAGS)
tests_mpi_requests_mpich_LDADD = $(tests_mpi_app_mpich_LDADD)
endif
