# The reader of cluster.yaml, for icclrun. The plugin shares only rules.c.
if HAVE_YAML
noinst_LTLIBRARIES += libconfig.la
libconfig_la_SOURCES = $(BASE_SOURCE_FILES) \
	lib/config/blocks.c lib/config/blocks.h \
	lib/config/config.c lib/config/config.h \
	lib/config/hosts.c lib/config/hosts.h \
	lib/config/plan.c lib/config/plan.h \
	lib/config/pool.c lib/config/pool.h \
	lib/config/protocol.h \
	lib/config/rules.c lib/config/rules.h \
	lib/config/slurm.c lib/config/slurm.h \
	lib/config/source.c lib/config/source.h \
	lib/config/tree.c lib/config/tree.h
libconfig_la_CPPFLAGS = $(AM_CPPFLAGS) $(YAML_CFLAGS)
libconfig_la_LIBADD = $(YAML_LIBS)
endif
