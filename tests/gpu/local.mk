# Cases that run on the stand-ins and, from tests/gpu-check, on a real GPU.
EXTRA_DIST += tests/gpu-check tests/gpu/checks.bash tests/gpu/pack tests/gpu/rehearse \
	tests/gpu/run tests/gpu/standins.sh tests/gpu/training.py tests/gpu/intercepted.py
EXTRA_DIST += tests/gpu/codecs.sh tests/gpu/standins.bash
check_PROGRAMS += tests/gpu/cases
TESTS += tests/gpu/codecs.sh tests/gpu/standins.sh
tests_gpu_cases_SOURCES = \
	tests/gpu/codecs.c \
	tests/gpu/comms.c \
	tests/gpu/failures.c \
	tests/gpu/graphs.c \
	tests/gpu/job.c tests/gpu/job.h \
	tests/gpu/runtime.c tests/gpu/runtime.h \
	tests/gpu/streams.c \
	tests/gpu/threads.c
tests_gpu_cases_LDADD = libinfiniccl.la
tests_gpu_cases_LDFLAGS = -no-install
