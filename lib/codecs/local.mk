libcore_la_SOURCES += lib/codecs/codec.h
