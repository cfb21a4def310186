/* What the time in calls divides into. */
#ifndef ICCL_REPORT_PARTS_H
#define ICCL_REPORT_PARTS_H

#include "tools/common/fields.h"

enum part { PART_WAITING, PART_MOVING, PART_REDUCING, PART_CODEC, PART_FOREIGN, PARTS };

static const struct {
    const char *key, *words;
} part_names[PARTS] = {{"waiting_s", "waiting"},
                       {"moving_s", "moving data"},
                       {"reducing_s", "reducing"},
                       {"codec_s", "in the codec"},
                       {"foreign_s", "inside MPI or NCCL"}};

/* The seconds in calls of a rank's object, or of an operation's. */
static inline double parts_sum(const json_t *object)
{
    double sum = 0;
    for (int part = 0; part < PARTS; part++)
        sum += number_of(object, part_names[part].key);
    return sum;
}

#endif
