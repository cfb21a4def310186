pkginclude_HEADERS += include/infiniccl/codec.h

libcore_la_SOURCES += \
	lib/codecs/avx2.c \
	lib/codecs/builtin.h \
	lib/codecs/bytes.h \
	lib/codecs/codec.c lib/codecs/codec.h \
	lib/codecs/floats.c lib/codecs/floats.h \
	lib/codecs/frame.c lib/codecs/frame.h \
	lib/codecs/grid.c lib/codecs/grid_loops.h \
	lib/codecs/loops.h \
	lib/codecs/portable.c \
	lib/codecs/sieve.c lib/codecs/sieve.h \
	lib/codecs/sz3.c \
	lib/codecs/tiles.c lib/codecs/tile_loops.h

if HAVE_ZSTD
libcore_la_SOURCES += lib/codecs/lossless.c
libcore_la_CPPFLAGS += $(ZSTD_CFLAGS)
libcore_la_LIBADD += $(ZSTD_LIBS)
endif

if HAVE_ZFP
libcore_la_SOURCES += lib/codecs/zfp.c
libcore_la_CPPFLAGS += $(ZFP_CPPFLAGS)
endif
