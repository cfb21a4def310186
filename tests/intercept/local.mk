# Programs for tests/slurm/intercept.bats and tests/tools/intercept.bats. None links libinfiniccl.
INTERCEPTED_SOURCE_FILES = \
	tests/intercept/call.h tests/intercept/communicators.c tests/intercept/compare.c \
	tests/intercept/define.c tests/intercept/forms.c tests/intercept/lossy.c \
	tests/intercept/main.c tests/intercept/program.h tests/intercept/requests.c
EXTRA_DIST += tests/intercept/fortran.F90 tests/intercept/import_torch.py tests/intercept/nccl.c \
	tests/intercept/tool.c tests/intercept/with_mpi4py.py \
	tests/intercept/nccl/api.h tests/intercept/nccl/build.bash tests/intercept/nccl/calls.c \
	tests/intercept/nccl/communicators.c tests/intercept/nccl/failures.c \
	tests/intercept/nccl/main.c tests/intercept/nccl/program.h

if HAVE_OMPI
check_PROGRAMS += tests/intercept/program_ompi
tests_intercept_program_ompi_SOURCES = $(INTERCEPTED_SOURCE_FILES)
tests_intercept_program_ompi_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CFLAGS)
tests_intercept_program_ompi_LDADD = $(OMPI_LIBS) -lm
endif

if HAVE_MPICH
check_PROGRAMS += tests/intercept/program_mpich
tests_intercept_program_mpich_SOURCES = $(INTERCEPTED_SOURCE_FILES)
tests_intercept_program_mpich_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS)
tests_intercept_program_mpich_LDADD = $(MPICH_LIBS) -lm
endif
