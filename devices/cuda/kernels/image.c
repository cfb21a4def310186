/* kernels_cuda.so: nvcc's output, as data. It links nothing of CUDA's. */
#include "devices/cuda/kernels/entries.h"

__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "iccl_fatbin: .incbin \"devices/cuda/kernels/kernels.fatbin\"\n"
        ".popsection");
extern __attribute__((visibility("hidden"))) const char iccl_fatbin[];

__attribute__((visibility("default"))) const struct iccl_cuda_image iccl_cuda_image = {
    INFINICCL_VERSION_CODE, sizeof(struct iccl_kernel_call), iccl_fatbin};
