if HAVE_YAML
bin_PROGRAMS += bin/icclrun
bin_icclrun_SOURCES = \
	common/settings/preload.c \
	common/settings/torch.c \
	tools/run/build.c \
	tools/run/cores.c tools/run/cores.h \
	tools/run/job.c tools/run/job.h \
	tools/run/local.c \
	tools/run/main.c \
	tools/run/mpi.c \
	tools/run/nodes.c \
	tools/run/part.c tools/run/part.h \
	tools/run/plugin.c \
	tools/run/slurm.c \
	tools/run/task.c
bin_icclrun_CPPFLAGS = $(AM_CPPFLAGS) \
	-DTO_PKGLIBDIR='"$(shell realpath -ms --relative-to='$(bindir)' '$(pkglibdir)')"'
bin_icclrun_LDADD = libtools.la libconfig.la
dist_man_MANS += docs/man/icclrun.1 docs/man/cluster.yaml.5
endif
