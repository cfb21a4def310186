# What the commands share.
EXTRA_DIST += tools/common/exit.h
