#!/bin/bash
# Counts past 2^31 and 2^32. Each rank has 4 GiB.
set -eux
read -r _ kib _ < <(grep MemAvailable /proc/meminfo)
((kib > 9 << 20)) || { echo "skipped: it needs 9 GiB of free memory" && exit 77; }
tests/conformance/conformance --processes 2 huge
