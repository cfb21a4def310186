if HAVE_JANSSON
bin_PROGRAMS += bin/iccl-bench
bin_iccl_bench_SOURCES = \
	common/util/error.c common/util/module.c common/util/text.c common/util/types.c \
	tools/bench/call.c tools/bench/call.h \
	tools/bench/codecs.c \
	tools/bench/command_line.c tools/bench/command_line.h \
	tools/bench/compare.c \
	tools/bench/data.c tools/bench/data.h \
	tools/bench/flags.c tools/bench/flags.h \
	tools/bench/grid.c \
	tools/bench/json.c tools/bench/json.h \
	tools/bench/main.c tools/bench/modes.h tools/bench/side.h \
	tools/bench/metrics.c tools/bench/metrics.h \
	tools/bench/npy.c tools/bench/npy.h \
	tools/bench/options.h \
	tools/bench/ours.c tools/bench/ours.h \
	tools/bench/pairs.c \
	tools/bench/pattern.c tools/bench/pattern.h \
	tools/bench/peer.c tools/bench/peer.h \
	tools/bench/places.c tools/bench/places.h \
	tools/bench/probe.c tools/bench/probe.h \
	tools/bench/ratios.c tools/bench/ratios.h \
	tools/bench/reference.c tools/bench/reference.h \
	tools/bench/results.c tools/bench/results.h \
	tools/bench/study.c tools/bench/study.h \
	tools/bench/sweep.c \
	tools/bench/table.c tools/bench/table.h \
	tools/bench/timing.c tools/bench/timing.h \
	tools/bench/trial.c tools/bench/trial.h \
	tools/bench/tune.c \
	tools/bench/values.c tools/bench/values.h \
	tools/bench/verdict.c tools/bench/verdict.h \
	tools/bench/work.c tools/bench/work.h
bin_iccl_bench_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
# In this order, so that only the codecs and the thresholds come from libcore.
bin_iccl_bench_LDADD = libtools.la libinfiniccl.la libcore.la $(JANSSON_LIBS) -lm
# So that an installation can be moved.
bin_iccl_bench_LDFLAGS = \
	-Wl,-rpath,'$$ORIGIN/$(shell realpath -ms --relative-to='$(bindir)' '$(libdir)')'

if HAVE_YAML
bin_iccl_bench_SOURCES += \
	tools/bench/campaign/campaign.c \
	tools/bench/campaign/file.c tools/bench/campaign/file.h \
	tools/bench/campaign/init.c tools/bench/campaign/init.h \
	tools/bench/campaign/launch.c tools/bench/campaign/launch.h
bin_iccl_bench_LDADD += libconfig.la
endif

if HAVE_OMPI
pkglib_LTLIBRARIES += bench_ompi.la
bench_ompi_la_SOURCES = tools/bench/adapter.c
bench_ompi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CFLAGS)
bench_ompi_la_LDFLAGS = -module -avoid-version
endif

if HAVE_MPICH
pkglib_LTLIBRARIES += bench_mpich.la
bench_mpich_la_SOURCES = tools/bench/adapter.c
bench_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CFLAGS)
bench_mpich_la_LDFLAGS = -module -avoid-version
endif

dist_man_MANS += docs/man/iccl-bench.1
endif
EXTRA_DIST += docs/benchmark.md
