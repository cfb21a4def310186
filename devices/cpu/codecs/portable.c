/* The codecs' loops for any CPU: NEON, SSE2, VSX or plain words. */
#define WIDTH 16
#define TARGET
#include "devices/cpu/codecs/grid_loops.h"
#include "devices/cpu/codecs/range_loops.h"
#include "devices/cpu/codecs/rice_loops.h"
#include "devices/cpu/codecs/tile_loops.h"

const struct iccl_codec_loops iccl_codec_loops_portable = {"portable", RANGE_LOOPS, GRID_LOOPS,
                                                           RICE_LOOPS, TILE_LOOPS};

// NOLINTNEXTLINE(readability-non-const-parameter): the interface has this type
infinicclResult_t iccl_codec_loops_open(const char *argument, void **state, double *bound)
{
    (void)argument, (void)bound;
    *state = (void *)&iccl_codec_loops_portable;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        *state = (void *)&iccl_codec_loops_avx2;
#endif
    return infinicclSuccess;
}
