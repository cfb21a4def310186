#!/bin/bash
# Usage: hpcc.sh N P Q. Writes an hpccinf.txt for a matrix of order N on P x Q ranks.
set -euo pipefail
printf '%s\n' HPLinpack '' HPL.out 8 1 "$1" 1 80 0 1 "$2" "$3" 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 0 0 1 8 \
    '#####' 0 1200 0 40 >hpccinf.txt
