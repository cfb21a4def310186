# These need real daemons, so `make check` leaves them out. docs/minicluster.md says how to run them.
EXTRA_DIST += \
	$(wildcard $(srcdir)/tests/minicluster/*.bats) \
	$(wildcard $(srcdir)/tests/slurm/*.bats) \
	tests/slurm/helpers.bash
