# These need real daemons, so `make check` leaves them out. docs/testing.md says how to run them.
EXTRA_DIST += \
	tests/applications \
	$(wildcard $(srcdir)/tests/containers/*) \
	$(wildcard $(srcdir)/tests/minicluster/*.bats) \
	$(wildcard $(srcdir)/tests/slurm/*.bats) \
	tests/slurm/helpers.bash

# For boot.bats.
if HAVE_PMIX
check_PROGRAMS += tests/slurm/boot_rank.test
tests_slurm_boot_rank_test_SOURCES = tests/slurm/boot_rank.c tests/unit/rounds.h
tests_slurm_boot_rank_test_LDADD = libcore.la
if HAVE_OMPI
check_PROGRAMS += tests/slurm/boot_mpi.test
tests_slurm_boot_mpi_test_SOURCES = tests/slurm/boot_rank.c
tests_slurm_boot_mpi_test_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_MPI $(OMPI_CFLAGS)
tests_slurm_boot_mpi_test_LDADD = libcore.la $(OMPI_LIBS)
endif
endif

# For tests/minicluster.
check_LTLIBRARIES += tests/slurm/no_lookups.la
tests_slurm_no_lookups_la_SOURCES = tests/slurm/no_lookups.c
tests_slurm_no_lookups_la_CFLAGS = $(PLAIN_CFLAGS)
tests_slurm_no_lookups_la_LDFLAGS = -module -avoid-version -rpath /nowhere

check_PROGRAMS += tests/slurm/requests_rank
tests_slurm_requests_rank_LDADD = libinfiniccl.la
tests_slurm_requests_rank_LDFLAGS = -no-install
