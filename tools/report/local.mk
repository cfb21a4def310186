if HAVE_JANSSON
bin_PROGRAMS += bin/iccl-report
bin_iccl_report_SOURCES = \
	common/util/signature.c common/util/text.c common/util/types.c \
	tools/report/advice.c \
	tools/report/causes.c tools/report/causes.h \
	tools/report/chart.c \
	tools/report/clocks.c \
	tools/report/communicators.c \
	tools/report/figures.c tools/report/figures.h \
	tools/report/folder.c tools/report/folder.h \
	tools/report/groups.c tools/report/groups.h \
	tools/report/histogram.c tools/report/histogram.h \
	tools/report/html.c tools/report/html.h \
	tools/report/interception.c tools/report/interception.h \
	tools/report/losses.c tools/report/losses.h \
	tools/report/main.c \
	tools/report/map.c tools/report/map.h \
	tools/report/meetings.c \
	tools/report/operations.c \
	tools/report/output.c \
	tools/report/overlap.c \
	tools/report/page.c \
	tools/report/page_results.c \
	tools/report/page_run.c \
	tools/report/parts.h \
	tools/report/perfetto.c \
	tools/report/polyline.c tools/report/polyline.h \
	tools/report/requests.c tools/report/requests.h \
	tools/report/results.c tools/report/results.h \
	tools/report/run.c tools/report/run.h \
	tools/report/samples.c \
	tools/report/saving.c tools/report/saving.h \
	tools/report/steps.c tools/report/steps.h \
	tools/report/tally.c tools/report/tally.h \
	tools/report/trace.c tools/report/trace.h \
	tools/report/verdict.c \
	tools/report/walk.c \
	tools/report/wording.c tools/report/wording.h
bin_iccl_report_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
bin_iccl_report_LDADD = libtools.la $(JANSSON_LIBS) -lm
dist_man_MANS += docs/man/iccl-report.1
endif
