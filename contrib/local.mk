EXTRA_DIST += contrib/minicluster
