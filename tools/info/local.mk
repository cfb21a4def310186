if HAVE_JANSSON
bin_PROGRAMS += bin/iccl-info
bin_iccl_info_SOURCES = \
	tools/info/check.c \
	tools/info/info.h \
	tools/info/inventory.c \
	tools/info/main.c \
	tools/info/output.c tools/info/output.h \
	tools/info/paths.c tools/info/paths.h \
	tools/info/ranks.c \
	tools/info/site.c tools/info/site.h
bin_iccl_info_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CFLAGS) -DICCL_BUILT='"$(ICCL_BUILT)"' \
	-DICCL_PLUGSTACK='"$(pkgdatadir)/iccl.conf"'
bin_iccl_info_LDADD = libcore.la libinfiniccl.la $(JANSSON_LIBS)
# It calls nothing in libinfiniccl, but finds the modules beside it.
bin_iccl_info_LDFLAGS = -Wl,--no-as-needed \
	-Wl,-rpath,'$$ORIGIN/$(shell realpath -ms --relative-to='$(bindir)' '$(libdir)')'

dist_man_MANS += docs/man/iccl-info.1
endif
