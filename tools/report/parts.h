/* What the time in calls divides into. */
#ifndef ICCL_REPORT_PARTS_H
#define ICCL_REPORT_PARTS_H

enum part { PART_WAITING, PART_MOVING, PART_REDUCING, PART_CODEC, PART_FOREIGN, PARTS };

static const struct {
    const char *key, *words;
} part_names[PARTS] = {{"waiting_s", "waiting"},
                       {"moving_s", "moving data"},
                       {"reducing_s", "reducing"},
                       {"codec_s", "in the codec"},
                       {"foreign_s", "inside MPI or NCCL"}};

#endif
