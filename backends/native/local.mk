libcore_la_SOURCES += \
	backends/native/coder.c backends/native/coder.h \
	backends/native/compression_policy.c backends/native/compression_policy.h \
	backends/native/algorithms/coding.h \
	backends/native/diagnose.c backends/native/diagnose.h \
	backends/native/fast_path.c \
	backends/native/native.c backends/native/native.h \
	backends/native/fabric.c backends/native/fabric.h \
	backends/native/run.c backends/native/run.h \
	backends/native/slow_link.c backends/native/slow_link.h \
	backends/native/workspace.c backends/native/workspace.h \
	backends/native/rank_status.h \
	backends/native/state.h \
	backends/native/algorithms/all_gather.c \
	backends/native/algorithms/broadcast.c \
	backends/native/algorithms/bruck.c \
	backends/native/algorithms/choose.c \
	backends/native/algorithms/direct.c \
	backends/native/algorithms/layout.c backends/native/algorithms/layout.h \
	backends/native/algorithms/messages.h \
	backends/native/algorithms/reduce.c \
	backends/native/algorithms/reduce_scatter.c \
	backends/native/algorithms/algorithms.h \
	backends/native/shm/cma.c backends/native/shm/cma.h \
	backends/native/shm/handover.c backends/native/shm/handover.h \
	backends/native/shm/neighbours.c backends/native/shm/neighbours.h \
	backends/native/shm/shm.c backends/native/shm/shm.h \
	backends/native/shm/slots.c backends/native/shm/slots.h \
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
	backends/native/ucx/channel.c backends/native/ucx/channel.h \
	backends/native/ucx/stream.c backends/native/ucx/stream.h \
	backends/native/ucx/worker.c backends/native/ucx/worker.h \
	backends/native/ucx/network.c backends/native/ucx/peer.h \
	backends/native/ucx/ucx.c backends/native/ucx/ucx.h
else
libcore_la_SOURCES += backends/native/ucx/absent.c
endif
