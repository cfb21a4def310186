# What needs no build of its own. The bats tests here are the dist and release stages of tests/run.
check_PROGRAMS += tests/package/settings
tests_package_settings_SOURCES = tests/package/settings.c
tests_package_settings_LDADD = libcore.la
TESTS += tests/package/manual.sh tests/package/version.sh
