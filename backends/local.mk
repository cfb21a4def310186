libcore_la_SOURCES += \
	backends/backend.c backends/backend.h \
	backends/call.h \
	backends/compression.h \
	backends/context.c backends/context.h \
	backends/device_guard.c backends/device_guard.h \
	backends/engine.c backends/engine.h \
	backends/failed.c backends/failed.h \
	backends/island.h \
	backends/link.h \
	backends/lossy_notice.c backends/lossy_notice.h \
	backends/parts.c backends/parts.h \
	backends/plan.c backends/plan.h \
	backends/pool.c backends/pool.h \
	backends/runner.c backends/runner.h \
	backends/shape.h \
	backends/stream_work.c backends/stream_work.h \
	backends/waves.c backends/waves.h \
	backends/task.c backends/task.h \
	backends/team.c backends/team.h
