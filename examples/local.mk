# Built, not installed. Each has one source of its own name.
noinst_PROGRAMS += \
	examples/all_gather examples/all_reduce examples/all_to_all examples/broadcast \
	examples/gather examples/overlap examples/reduce examples/reduce_scatter examples/scatter \
	examples/send_recv examples/survive examples/train
examples_train_LDADD = libinfiniccl.la -lm
examples_all_gather_LDADD = libinfiniccl.la
examples_all_reduce_LDADD = libinfiniccl.la
examples_all_to_all_LDADD = libinfiniccl.la
examples_broadcast_LDADD = libinfiniccl.la
examples_gather_LDADD = libinfiniccl.la
examples_overlap_LDADD = libinfiniccl.la
examples_reduce_LDADD = libinfiniccl.la
examples_reduce_scatter_LDADD = libinfiniccl.la
examples_scatter_LDADD = libinfiniccl.la
examples_send_recv_LDADD = libinfiniccl.la
examples_survive_LDADD = libinfiniccl.la
# -rpath makes libtool build a shared object, though it is not installed.
noinst_LTLIBRARIES += examples/codec_plugin.la
examples_codec_plugin_la_LDFLAGS = -module -avoid-version -shared -rpath $(abs_builddir)
EXTRA_DIST += examples/example.h examples/job.sbatch examples/cluster.yaml examples/run
EXTRA_DIST += examples/metric_plugin.c examples/wrapper_plugin.c
