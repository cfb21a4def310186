# What the commands share. The interception libraries must not exit, and so use none of it.
noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = \
	common/config/pool.c common/config/pool.h \
	tools/common/exit.h \
	tools/common/fields.h \
	tools/common/heap.c tools/common/heap.h \
	tools/common/process.c tools/common/process.h \
	tools/common/replacement.c tools/common/replacement.h \
	tools/common/statistics.c tools/common/statistics.h \
	tools/common/words.c tools/common/words.h
libtools_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS)
if HAVE_JANSSON
libtools_la_SOURCES += tools/common/result_file.c tools/common/result_file.h
endif
