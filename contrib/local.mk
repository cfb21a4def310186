EXTRA_DIST += contrib/minicluster contrib/packages contrib/quickstart
