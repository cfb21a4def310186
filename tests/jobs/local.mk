# What needs ranks in processes of their own, on the public API; see job.h.
if HAVE_CMOCKA
JOB_HARNESS = tests/jobs/job.c tests/jobs/job.h tests/faults/round.c
JOB_TESTS = tests/jobs/background.test tests/jobs/communicators.test \
	tests/jobs/lossy_notice.test tests/jobs/mismatch.test tests/jobs/shrink.test \
	tests/jobs/store.test
# A sanitizer's own memory and threads would be counted too.
if !SANITIZER
JOB_TESTS += tests/jobs/costs.test
endif
check_PROGRAMS += $(JOB_TESTS)
TESTS += $(JOB_TESTS)
tests_jobs_background_test_SOURCES = tests/jobs/background.c $(JOB_HARNESS)
tests_jobs_background_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)
tests_jobs_communicators_test_SOURCES = tests/jobs/communicators.c $(JOB_HARNESS)
tests_jobs_communicators_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)
tests_jobs_mismatch_test_SOURCES = tests/jobs/mismatch.c $(JOB_HARNESS)
tests_jobs_mismatch_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)
tests_jobs_shrink_test_SOURCES = tests/jobs/shrink.c $(JOB_HARNESS)
tests_jobs_shrink_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)
tests_jobs_store_test_SOURCES = tests/jobs/store.c $(JOB_HARNESS)
tests_jobs_store_test_LDADD = $(UNIT_LDADD)
tests_jobs_lossy_notice_test_SOURCES = tests/jobs/lossy_notice.c $(JOB_HARNESS)
tests_jobs_lossy_notice_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)
tests_jobs_costs_test_SOURCES = tests/jobs/costs.c $(JOB_HARNESS)
tests_jobs_costs_test_LDADD = libinfiniccl.la $(CMOCKA_LIBS)
endif
