pkginclude_HEADERS += include/infiniccl/codec.h

libcore_la_SOURCES += \
	devices/cpu/codecs/avx2.c \
	devices/cpu/codecs/builtin.h \
	devices/cpu/codecs/bytes.h \
	devices/cpu/codecs/codec.c devices/cpu/codecs/codec.h \
	devices/cpu/codecs/exponent.c \
	devices/cpu/codecs/floats.c devices/cpu/codecs/floats.h \
	devices/cpu/codecs/format.h \
	devices/cpu/codecs/frame.c devices/cpu/codecs/frame.h \
	devices/cpu/codecs/grid.c devices/cpu/codecs/grid_loops.h \
	devices/cpu/codecs/loops.h \
	devices/cpu/codecs/portable.c \
	devices/cpu/codecs/outlier_filter.c devices/cpu/codecs/outlier_filter.h \
	devices/cpu/codecs/message.c devices/cpu/codecs/message.h \
	devices/cpu/codecs/range.c devices/cpu/codecs/range.h devices/cpu/codecs/range_loops.h \
	devices/cpu/codecs/rice.c devices/cpu/codecs/rice.h devices/cpu/codecs/rice_loops.h \
	devices/cpu/codecs/stride.c devices/cpu/codecs/stride.h \
	devices/cpu/codecs/sz3.c \
	devices/cpu/codecs/tiles.c devices/cpu/codecs/tile_loops.h

if HAVE_ZSTD
libcore_la_SOURCES += devices/cpu/codecs/lossless.c
libcore_la_CPPFLAGS += $(ZSTD_CFLAGS)
libcore_la_LIBADD += $(ZSTD_LIBS)
endif

if HAVE_ZFP
libcore_la_SOURCES += devices/cpu/codecs/zfp.c
libcore_la_CPPFLAGS += $(ZFP_CPPFLAGS)
endif
