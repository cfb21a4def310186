if HAVE_JANSSON
bin_PROGRAMS += bin/iccl-status
bin_iccl_status_SOURCES = \
	common/util/signature.c common/util/text.c common/util/types.c \
	tools/status/judge.c \
	tools/status/losses.c tools/status/losses.h \
	tools/status/main.c tools/status/status.h \
	tools/status/probe.c \
	tools/status/report.c \
	tools/status/survey.c \
	tools/status/view.c tools/status/view.h
bin_iccl_status_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
bin_iccl_status_LDADD = libtools.la $(JANSSON_LIBS)
dist_man_MANS += docs/man/iccl-status.1
endif
