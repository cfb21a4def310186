CUDA_KERNEL_FILES = \
	devices/cuda/kernels/block.h \
	devices/cuda/kernels/elements.h \
	devices/cuda/kernels/entries.h \
	devices/cuda/kernels/exponent.h \
	devices/cuda/kernels/grid.h \
	devices/cuda/kernels/messages.h \
	devices/cuda/kernels/range.h \
	devices/cuda/kernels/reduce.h \
	devices/cuda/kernels/tiles.h
CUDA_KERNEL_INPUTS = $(CUDA_KERNEL_FILES) common/settings/compress.h devices/kernel_call.h \
	devices/cpu/codecs/floats.h devices/cpu/codecs/format.h devices/cpu/codecs/frame.h
EXTRA_DIST += $(CUDA_KERNEL_FILES) devices/cuda/kernels/kernels.cu

if HAVE_NVCC
pkglib_LTLIBRARIES += kernels_cuda.la
kernels_cuda_la_SOURCES = devices/cuda/kernels/image.c
kernels_cuda_la_LDFLAGS = -module -avoid-version
CLEANFILES += devices/cuda/kernels/kernels.fatbin

$(kernels_cuda_la_OBJECTS): devices/cuda/kernels/kernels.fatbin
devices/cuda/kernels/kernels.fatbin: devices/cuda/kernels/kernels.cu $(CUDA_KERNEL_INPUTS)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) $(AM_CPPFLAGS) $(NVCC_WARNINGS) $(NVCCFLAGS) -std=c++17 \
		-fatbin -arch=compute_75 -code=$(NVCC_CODE) -fmad=false -ftz=false -prec-div=true -o $@ $<
endif
