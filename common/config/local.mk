# The reader of cluster.yaml, for icclrun. The plugin shares only rules.c.
if HAVE_YAML
noinst_LTLIBRARIES += libconfig.la
libconfig_la_SOURCES = $(BASE_SOURCE_FILES) \
	common/config/blocks.c common/config/blocks.h \
	common/config/config.c common/config/config.h \
	common/config/hosts.c common/config/hosts.h \
	common/config/plan.c common/config/plan.h \
	common/config/pool.c common/config/pool.h \
	common/config/protocol.h \
	common/config/reader.c common/config/reader.h \
	common/config/rules.c common/config/rules.h \
	common/config/slurm.c common/config/slurm.h \
	common/config/source.c common/config/source.h \
	common/config/tree.c common/config/tree.h
libconfig_la_CPPFLAGS = $(AM_CPPFLAGS) $(YAML_CFLAGS)
libconfig_la_LIBADD = $(YAML_LIBS)
endif
