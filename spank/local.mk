EXTRA_DIST += spank/iccl.conf.in spank/spank_iccl.map

if HAVE_SLURM
slurmplugindir = $(libdir)/slurm
slurmplugin_LTLIBRARIES = spank_iccl.la
spank_iccl_la_SOURCES = $(BASE_SOURCE_FILES) \
	common/config/rules.c common/config/rules.h \
	common/settings/preload.c common/settings/preload.h \
	common/settings/torch.c common/settings/torch.h \
	spank/apptainer.c spank/apptainer.h \
	spank/client.c spank/client.h \
	spank/cluster.c spank/cluster.h \
	spank/config.c spank/config.h \
	spank/dispatch.c \
	spank/first_rank.c spank/first_rank.h \
	spank/intercept.c spank/intercept.h \
	spank/launcher.c spank/launcher.h \
	spank/node.c spank/node.h \
	spank/options.c spank/options.h \
	spank/outcome.c spank/outcome.h \
	spank/pyxis.c spank/pyxis.h \
	spank/request.c spank/request.h \
	spank/restart.c spank/restart.h \
	spank/srun.c spank/srun.h \
	spank/survival.c spank/survival.h \
	spank/task_exit.c spank/task_exit.h \
	spank/variables.c spank/variables.h
spank_iccl_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CPPFLAGS) -DBINDIR='"$(bindir)"' \
	-DPKGLIBDIR='"$(pkglibdir)"'
# Never a sanitizer: Slurm's programs could not load its runtime.
spank_iccl_la_CFLAGS = $(PLAIN_CFLAGS)
spank_iccl_la_LDFLAGS = -module -avoid-version -shared \
	-Wl,--version-script=$(srcdir)/spank/spank_iccl.map
EXTRA_spank_iccl_la_DEPENDENCIES = spank/spank_iccl.map

# The plugin seeks it where it seeks the libraries that it preloads.
apptainerdir = $(pkglibdir)
dist_apptainer_DATA = spank/apptainer.env

# Not in Slurm's own folder: turning the plugin on is the administrator's step.
plugstackdir = $(pkgdatadir)
plugstack_DATA = spank/iccl.conf
CLEANFILES += spank/iccl.conf
spank/iccl.conf: spank/iccl.conf.in Makefile
	$(AM_V_GEN)$(MKDIR_P) spank && \
	sed 's|@slurmplugindir[@]|$(slurmplugindir)|' $(srcdir)/spank/iccl.conf.in >$@
endif
