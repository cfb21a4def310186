libcore_la_SOURCES += \
	backends/native/coder.c backends/native/coder.h \
	backends/native/compression_policy.c backends/native/compression_policy.h \
	backends/native/algorithms/coding.h \
	backends/native/diagnose.c \
	backends/native/engine.c backends/native/engine.h \
	backends/native/fast_path.c \
	backends/native/native.c backends/native/native.h \
	backends/native/run.c \
	backends/native/link.h \
	backends/native/rank_status.h \
	backends/native/state.h \
	backends/native/algorithms/all_gather.c \
	backends/native/algorithms/broadcast.c \
	backends/native/algorithms/bruck.c \
	backends/native/algorithms/choose.c \
	backends/native/algorithms/direct.c \
	backends/native/algorithms/layout.c backends/native/algorithms/layout.h \
	backends/native/algorithms/plan.c backends/native/algorithms/plan.h \
	backends/native/algorithms/reduce.c \
	backends/native/algorithms/reduce_scatter.c \
	backends/native/algorithms/algorithms.h \
	backends/native/shm/cma.c backends/native/shm/cma.h \
	backends/native/shm/node.c backends/native/shm/node.h \
	backends/native/shm/ring.c backends/native/shm/ring.h \
	backends/native/shm/nontemporal.c backends/native/shm/nontemporal.h \
	backends/native/shm/segment.c backends/native/shm/segment.h \
	backends/native/ucx/interfaces.c backends/native/ucx/interfaces.h \
	backends/native/ucx/wire.c backends/native/ucx/wire.h \
	backends/native/ucx/net.h

# UCX is loaded at run time, so only its headers are needed here.
if HAVE_UCX
libcore_la_CPPFLAGS += $(UCX_CFLAGS)
libcore_la_SOURCES += \
	backends/native/ucx/helper.c backends/native/ucx/helper.h \
	backends/native/ucx/net.c \
	backends/native/ucx/peer.c backends/native/ucx/peer.h \
	backends/native/ucx/stream.c \
	backends/native/ucx/ucx.c backends/native/ucx/ucx.h
else
libcore_la_SOURCES += backends/native/ucx/absent.c
endif
