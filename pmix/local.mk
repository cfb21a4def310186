libcore_la_SOURCES += pmix/boot.h
