libcore_la_SOURCES += \
	backends/ccl/aside.c backends/ccl/aside.h \
	backends/ccl/bounce.c backends/ccl/bounce.h \
	backends/ccl/ccl.c backends/ccl/ccl.h \
	backends/ccl/clique.c backends/ccl/clique.h \
	backends/ccl/ending.c backends/ccl/ending.h \
	backends/ccl/join.c backends/ccl/join.h \
	backends/ccl/library.c backends/ccl/library.h \
	backends/ccl/router.c backends/ccl/router.h \
	backends/ccl/routes.c backends/ccl/routes.h \
	backends/ccl/steps.c backends/ccl/steps.h \
	backends/ccl/survey.c \
	backends/ccl/vendors.c backends/ccl/vendors.h \
	backends/ccl/watch.c backends/ccl/watch.h \
	backends/island.h \
	backends/parts.c backends/parts.h \
	backends/seat.h

if HAVE_NCCL_HEADERS
noinst_LTLIBRARIES += backends/ccl/libcheck_nccl.la
backends_ccl_libcheck_nccl_la_SOURCES = backends/ccl/check_nccl.c
backends_ccl_libcheck_nccl_la_CPPFLAGS = $(AM_CPPFLAGS) $(NCCL_CPPFLAGS)
endif
