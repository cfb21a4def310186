# Fuzz targets. Each is one file that provides what fuzz.h declares, linked with the driver.
FUZZ_LDADD = tests/fuzz/libdriver.la libcore.la
check_LTLIBRARIES += tests/fuzz/libdriver.la
tests_fuzz_libdriver_la_SOURCES = tests/fuzz/driver.c tests/fuzz/fuzz.h

check_PROGRAMS += tests/fuzz/rendezvous.test
TESTS += tests/fuzz/rendezvous.test
tests_fuzz_rendezvous_test_SOURCES = tests/fuzz/rendezvous.c
tests_fuzz_rendezvous_test_LDADD = $(FUZZ_LDADD)

check_PROGRAMS += tests/fuzz/frames.test
TESTS += tests/fuzz/frames.test
tests_fuzz_frames_test_SOURCES = tests/fuzz/frames.c
tests_fuzz_frames_test_LDADD = $(FUZZ_LDADD)

check_PROGRAMS += tests/fuzz/tcp.test
TESTS += tests/fuzz/tcp.test
tests_fuzz_tcp_test_SOURCES = tests/fuzz/tcp.c
tests_fuzz_tcp_test_LDADD = $(FUZZ_LDADD)

if HAVE_JANSSON
check_PROGRAMS += tests/fuzz/peers.test
TESTS += tests/fuzz/peers.test
tests_fuzz_peers_test_SOURCES = tests/fuzz/peers.c tools/status/judge.c tools/status/losses.c \
	tools/status/view.c
tests_fuzz_peers_test_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
tests_fuzz_peers_test_LDADD = $(FUZZ_LDADD) $(JANSSON_LIBS)
endif

if HAVE_YAML
check_PROGRAMS += tests/fuzz/config.test
TESTS += tests/fuzz/config.test
tests_fuzz_config_test_SOURCES = tests/fuzz/config.c
tests_fuzz_config_test_LDADD = tests/fuzz/libdriver.la libconfig.la
endif
