/* Holds no code. It compiles only if cuda.h agrees with the real headers: CUDA's, or with -DHIP
 * HIP's. */
#include "devices/cuda/cuda.h"
#include "devices/cuda/launch.h"

#ifdef HIP
#include <hip/hip_runtime_api.h>
#define REAL(name) hip##name
typedef hipPointerAttribute_t attributes;
#else
#include <cuda.h>
#include <cuda_runtime_api.h>
#define REAL(name) cuda##name
typedef struct cudaPointerAttributes attributes;
#endif

#define HAS_TYPE(name, type) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(REAL(name)), type), #name);
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define SIGNATURE(name, parameters) HAS_TYPE(name, REAL(Error_t) parameters)
#define EQUAL(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #ours)

ICCL_CUDA_CALLS(SIGNATURE, REAL(Stream_t), REAL(Event_t), enum REAL(MemcpyKind), attributes)
SIGNATURE(EventRecord, (REAL(Event_t), REAL(Stream_t)))
SIGNATURE(RuntimeGetVersion, (int *))
SIGNATURE(StreamIsCapturing, (REAL(Stream_t), enum REAL(StreamCaptureStatus) *))
SIGNATURE(ThreadExchangeStreamCaptureMode, (enum REAL(StreamCaptureMode) *))
HAS_TYPE(GetErrorString, const char *(REAL(Error_t)))
HAS_TYPE(GetErrorName, const char *(REAL(Error_t)))

EQUAL(sizeof(int), sizeof(REAL(Error_t)));
EQUAL(sizeof(int), sizeof(enum REAL(MemcpyKind)));
EQUAL(sizeof(void *), sizeof(REAL(Stream_t)));
EQUAL(sizeof(void *), sizeof(REAL(Event_t)));
EQUAL(0, REAL(Success));
EQUAL(ICCL_CUDA_OLD_DRIVER, REAL(ErrorInsufficientDriver));
EQUAL(ICCL_CUDA_NO_DEVICE, REAL(ErrorNoDevice));
EQUAL(ICCL_CUDA_NOT_READY, REAL(ErrorNotReady));
EQUAL(ICCL_CUDA_CAPTURE_IMPLICIT, REAL(ErrorStreamCaptureImplicit));
EQUAL(ICCL_CUDA_TO_DEVICE, REAL(MemcpyHostToDevice));
EQUAL(ICCL_CUDA_TO_HOST, REAL(MemcpyDeviceToHost));
EQUAL(ICCL_CUDA_ON_DEVICE, REAL(MemcpyDeviceToDevice));
EQUAL(ICCL_CUDA_NON_BLOCKING, REAL(StreamNonBlocking));
EQUAL(ICCL_CUDA_NO_TIMING, REAL(EventDisableTiming));
EQUAL(ICCL_CUDA_NOT_CAPTURING, REAL(StreamCaptureStatusNone));
EQUAL(ICCL_CUDA_CAPTURE_RELAXED, REAL(StreamCaptureModeRelaxed));

/* The kind of memory is one word, and all that comes before the device's number. */
EQUAL(sizeof(uint32_t), offsetof(attributes, device));
_Static_assert(sizeof(attributes) <= ICCL_CUDA_ATTRIBUTE_WORDS * sizeof(uint32_t), "attributes");

#ifdef HIP
SIGNATURE(HostMalloc, (void **, size_t, unsigned))
SIGNATURE(HostFree, (void *))
#if HIP_VERSION >= 50300000
SIGNATURE(LaunchHostFunc, (hipStream_t, void (*)(void *), void *))
#endif
#else
SIGNATURE(HostAlloc, (void **, size_t, unsigned))
SIGNATURE(FreeHost, (void *))
EQUAL(0, offsetof(attributes, type));
EQUAL(ICCL_CUDA_UNREGISTERED, cudaMemoryTypeUnregistered);
EQUAL(ICCL_CUDA_PINNED, cudaMemoryTypeHost);
SIGNATURE(LaunchHostFunc, (cudaStream_t, void (*)(void *), void *))

#if CUDA_VERSION >= 11070
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DRIVER_SIGNATURE(name, parameters) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(cu##name), CUresult parameters), #name);
/* NOLINTEND(bugprone-macro-parentheses) */
ICCL_CUDA_DRIVER_CALLS(DRIVER_SIGNATURE, CUstream, CUdeviceptr, CUuuid)
EQUAL(ICCL_CUDA_UUID_BYTES, sizeof(CUuuid));
EQUAL(sizeof(uintptr_t), sizeof(CUdeviceptr));
EQUAL(ICCL_CUDA_WAIT_GEQ, CU_STREAM_WAIT_VALUE_GEQ);
#endif
#if CUDA_VERSION >= 12000
ICCL_CUDA_KERNEL_CALLS(DRIVER_SIGNATURE, CUlibrary, CUkernel, CUfunction, CUstream, CUjit_option,
                       CUlibraryOption, CUresult)
#endif
#endif
