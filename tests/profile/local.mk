# For tests/tools/{advice,profile}.bats and tests/slurm/profile.bats.
check_PROGRAMS += tests/profile/job
tests_profile_job_LDADD = libinfiniccl.la
tests_profile_job_LDFLAGS = -no-install
EXTRA_DIST += tests/profile/format1-rank0.base64 tests/profile/format1-rank1.base64 \
	tests/profile/write.py

# A benchmark, built on request: see docs/profiling.md.
EXTRA_PROGRAMS = tests/profile/overhead
tests_profile_overhead_LDADD = libcore.la
CLEANFILES += tests/profile/overhead
