# For tests/tools/profile.bats and tests/slurm/profile.bats.
check_PROGRAMS += tests/profile/job
tests_profile_job_LDADD = libinfiniccl.la
tests_profile_job_LDFLAGS = -no-install
