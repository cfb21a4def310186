# Stand-ins for absent hardware. tests/standins/sdk/<vendor> is laid out like that vendor's SDK.
STANDIN_SDK = tests/standins/sdk
STANDIN_nvidia = $(STANDIN_SDK)/nvidia/lib64/libcudart.so.13
STANDIN_iluvatar = $(STANDIN_SDK)/iluvatar/lib64/libcudart.so.10.2
STANDIN_metax = $(STANDIN_SDK)/metax/lib/libmcruntime.so
STANDIN_moore = $(STANDIN_SDK)/moore/lib/libmusart.so.4
STANDIN_cambricon = $(STANDIN_SDK)/cambricon/lib64/libcnrt.so
STANDIN_hygon = $(STANDIN_SDK)/hygon/lib/libgalaxyhip.so.5
STANDIN_amd = $(STANDIN_SDK)/amd/lib/libamdhip64.so.6
STANDIN_RUNTIMES = $(STANDIN_nvidia) $(STANDIN_iluvatar) $(STANDIN_metax) $(STANDIN_moore) \
	$(STANDIN_cambricon) $(STANDIN_hygon) $(STANDIN_amd)
STANDIN_RUNTIME_FILES = \
	tests/standins/graphs.c tests/standins/graphs.h \
	tests/standins/machine.c tests/standins/machine.h \
	tests/standins/runtime.c \
	tests/standins/standin.h \
	tests/standins/streams.c

# In a recipe: the vendor whose folder the target lies in, and how to build a library there.
STANDIN_VENDOR = $(word 4,$(subst /, ,$@))
STANDIN_LINK = $(MKDIR_P) $(@D) && $(CC) $(AM_CPPFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS) \
	-DVENDOR_$(STANDIN_VENDOR) -fPIC -shared -Wl,-soname,$(@F) -Wl,-Bsymbolic $(LDFLAGS) -o $@

$(STANDIN_RUNTIMES): $(STANDIN_RUNTIME_FILES)
	$(AM_V_CCLD)$(STANDIN_LINK) $(filter %.c,$^)

check_DATA += $(STANDIN_RUNTIMES)
CLEANFILES += $(STANDIN_RUNTIMES)
EXTRA_DIST += $(STANDIN_RUNTIME_FILES) tests/standins/standins.bash

STANDIN_DRIVER = $(STANDIN_SDK)/nvidia/lib64/libcuda.so.1
STANDIN_DRIVER_FILES = tests/standins/blocks.c tests/standins/blocks.h tests/standins/driver.c
$(STANDIN_DRIVER): $(STANDIN_DRIVER_FILES) $(CUDA_KERNEL_INPUTS) $(STANDIN_nvidia)
	$(AM_V_CCLD)$(STANDIN_LINK) $(filter %.c,$^) $(STANDIN_nvidia) -lm -Wl,-rpath,'$$ORIGIN'

check_DATA += $(STANDIN_DRIVER)
CLEANFILES += $(STANDIN_DRIVER)
EXTRA_DIST += $(STANDIN_DRIVER_FILES)

# Each collective library lies beside its vendor's runtime, and links it.
STANDIN_CCLS = \
	$(STANDIN_SDK)/nvidia/lib64/libnccl.so.2 $(STANDIN_SDK)/iluvatar/lib64/libnccl.so.2 \
	$(STANDIN_SDK)/metax/lib/libmccl.so $(STANDIN_SDK)/moore/lib/libmccl.so.2 \
	$(STANDIN_SDK)/hygon/lib/librccl.so.1 $(STANDIN_SDK)/amd/lib/librccl.so.1 \
	$(STANDIN_SDK)/cambricon/lib64/libcncl.so
STANDIN_CCL_FILES = \
	tests/standins/board.c tests/standins/board.h \
	tests/standins/collectives.c tests/standins/collectives.h \
	tests/standins/fabric.c tests/standins/fabric.h \
	tests/standins/kernel.c tests/standins/kernel.h \
	tests/standins/launch.c tests/standins/launch.h \
	tests/standins/nccl.c

$(STANDIN_CCLS): $(STANDIN_CCL_FILES) tests/reference/reference.c $(STANDIN_RUNTIMES)
	$(AM_V_CCLD)$(STANDIN_LINK) $(filter %.c,$^) $(STANDIN_$(STANDIN_VENDOR)) -lm \
		-Wl,-rpath,'$$ORIGIN'

check_DATA += $(STANDIN_CCLS)
CLEANFILES += $(STANDIN_CCLS)
EXTRA_DIST += $(STANDIN_CCL_FILES)
