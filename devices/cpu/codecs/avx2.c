/* The codecs' loops for x86-64 with AVX2. */
#include "devices/cpu/codecs/loops.h"

#ifdef __x86_64__
#define WIDTH 32
#define TARGET __attribute__((target("avx2")))
#include "devices/cpu/codecs/grid_loops.h"
#include "devices/cpu/codecs/range_loops.h"
#include "devices/cpu/codecs/rice_loops.h"
#include "devices/cpu/codecs/tile_loops.h"

const struct iccl_codec_loops iccl_codec_loops_avx2 = {"avx2", RANGE_LOOPS, GRID_LOOPS, RICE_LOOPS,
                                                       TILE_LOOPS};
#endif
