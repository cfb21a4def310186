libcore_la_SOURCES += \
	backends/native/coder.c backends/native/coder.h \
	backends/native/compression_policy.c backends/native/compression_policy.h \
	backends/native/algorithms/coding.h \
	backends/native/diagnose.c backends/native/diagnose.h \
	backends/native/fast_path.c \
	backends/native/late_rank.c \
	backends/native/native.c backends/native/native.h \
	backends/native/fabric.c backends/native/fabric.h \
	backends/native/localities.c backends/native/localities.h \
	backends/native/run.c backends/native/run.h \
	backends/native/slow_link.c backends/native/slow_link.h \
	backends/native/store.c backends/native/store.h \
	backends/native/workspace.c backends/native/workspace.h \
	backends/native/rank_status.h \
	backends/native/state.h \
	backends/native/algorithms/all_gather.c \
	backends/native/algorithms/broadcast.c \
	backends/native/algorithms/bruck.c \
	backends/native/algorithms/choose.c \
	backends/native/algorithms/direct.c \
	backends/native/algorithms/domains.c backends/native/algorithms/domains.h \
	backends/native/algorithms/layout.c backends/native/algorithms/layout.h \
	backends/native/algorithms/messages.h \
	backends/native/algorithms/radix.h \
	backends/native/algorithms/reduce.c \
	backends/native/algorithms/reduce_scatter.c \
	backends/native/algorithms/algorithms.h \
	backends/native/shm/copy_tuner.c backends/native/shm/copy_tuner.h \
	backends/native/shm/handover.c backends/native/shm/handover.h \
	backends/native/shm/journal.c backends/native/shm/journal.h \
	backends/native/shm/neighbours.c backends/native/shm/neighbours.h \
	backends/native/shm/shm.c backends/native/shm/shm.h \
	backends/native/shm/slots.c backends/native/shm/slots.h \
	backends/native/shm/node.c backends/native/shm/node.h \
	backends/native/shm/ring.c backends/native/shm/ring.h \
	backends/native/shm/nontemporal.c backends/native/shm/nontemporal.h \
	backends/native/shm/segment.c backends/native/shm/segment.h \
	backends/native/net/channel.c backends/native/net/channel.h \
	backends/native/net/choice.c \
	backends/native/net/health.c \
	backends/native/net/inbound.c backends/native/net/outbound.c backends/native/net/stream.h \
	backends/native/net/net.h \
	backends/native/net/network.c \
	backends/native/net/peer.c backends/native/net/peer.h \
	backends/native/net/mailbox.c backends/native/net/mailbox.h \
	backends/native/net/spares.c backends/native/net/spares.h \
	backends/native/net/state.h \
	backends/native/net/transport.h \
	backends/native/net/wire.c backends/native/net/wire.h \
	backends/native/tcp/address.c backends/native/tcp/address.h \
	backends/native/tcp/connection.c backends/native/tcp/connection.h \
	backends/native/tcp/dial.c backends/native/tcp/dial.h \
	backends/native/tcp/handshake.c backends/native/tcp/handshake.h \
	backends/native/tcp/listener.c backends/native/tcp/listener.h \
	backends/native/tcp/lookup.c backends/native/tcp/lookup.h \
	backends/native/tcp/path.c backends/native/tcp/path.h \
	backends/native/tcp/state.c backends/native/tcp/state.h \
	backends/native/tcp/tcp.c backends/native/tcp/tcp.h \
	backends/native/ucx/ucx.h

# UCX is loaded at run time, so only its headers are needed here.
if HAVE_UCX
libcore_la_CPPFLAGS += $(UCX_CFLAGS)
libcore_la_SOURCES += \
	backends/native/ucx/library.c backends/native/ucx/library.h \
	backends/native/ucx/worker.c
else
libcore_la_SOURCES += backends/native/ucx/absent.c
endif
