check_LTLIBRARIES += tests/reference/libreference.la
tests_reference_libreference_la_SOURCES = tests/reference/reference.c tests/reference/reference.h \
	tests/reference/shapes.h
tests_reference_libreference_la_LIBADD = -lm
