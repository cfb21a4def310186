/* The loops of range.c, for the including file's WIDTH and TARGET. */
#ifndef ICCL_CODECS_RANGE_LOOPS_H
#define ICCL_CODECS_RANGE_LOOPS_H

#include "devices/cpu/codecs/floats.h"
#include "devices/cpu/codecs/grid_loops.h"

#define CHAINS 4

/* A NaN fails every comparison. */
#define DEFINE_EXTEND(name, element, vector, bits)                                              \
    static TARGET void name(const char *from, size_t count, double ends[2])                     \
    {                                                                                           \
        const vector zero = {0}, huge = zero + (element)ICCL_FLOATS_HUGE;                       \
        vector lows[CHAINS], highs[CHAINS];                                                     \
        UNROLLED_FOR (size_t i = 0; i < CHAINS; i++) {                                          \
            lows[i] = zero + (element)ends[0];                                                  \
            highs[i] = zero + (element)ends[1];                                                 \
        }                                                                                       \
        for (const char *end = from + count * sizeof(element); from < end;)                     \
            UNROLLED_FOR (size_t i = 0; i < CHAINS; i++, from += WIDTH) {                       \
                vector value = AT(vector, from);                                                \
                value = (vector)((bits)value | ((vector)((bits)value & ~(bits)-zero) >= huge)); \
                lows[i] = (vector)SELECT(bits, value < lows[i], (bits)value, (bits)lows[i]);    \
                highs[i] = (vector)SELECT(bits, value > highs[i], (bits)value, (bits)highs[i]); \
            }                                                                                   \
        for (size_t i = 0; i < CHAINS; i++)                                                     \
            for (size_t lane = 0; lane < WIDTH / sizeof(element); lane++) {                     \
                ends[0] = lows[i][lane] < ends[0] ? lows[i][lane] : ends[0];                    \
                ends[1] = highs[i][lane] > ends[1] ? highs[i][lane] : ends[1];                  \
            }                                                                                   \
    }

DEFINE_EXTEND(extend_singles, float, f32, i32)
DEFINE_EXTEND(extend_doubles, double, f64, i64)

#define RANGE_LOOPS                    \
    {                                  \
        extend_singles, extend_doubles \
    }

#endif
