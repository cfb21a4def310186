/* An NCCL program that knows nothing of InfiniCCL. main.c says how to run it. */
#ifndef ICCL_TESTS_NCCL_PROGRAM_H
#define ICCL_TESTS_NCCL_PROGRAM_H

#include <stdbool.h>

#include "tests/intercept/nccl/api.h"

/* A rank's block is above the 64 KiB from which a codec applies. */
enum { MOST_RANKS = 4, BLOCK = 17000, COUNT = MOST_RANKS * BLOCK };

struct rank {
    void *comm, *stream;
    int rank, size, device;
    float *in, *out, *extra; /* COUNT elements each */
};

/* This process's, without a communicator. */
extern struct rank self;

struct scenario {
    const char *name;
    void (*run)(void);
};
/* Each ends at a NULL name. */
extern const struct scenario call_scenarios[], communicator_scenarios[], failure_scenarios[];

_Noreturn void give_up(const char *file, int line, const char *what);
#define CHECK(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define MUST(call) CHECK((call) == 0)

const char *variable(const char *name, const char *fallback);

/* Selects the device, and gives the rank a stream and buffers. */
struct rank equip(int rank, int size, int device);
/* The job's next id, from rank 0. */
struct id share_id(void);
/* `self` with a new communicator. */
struct rank start(void);
/* Returns when all processes have called it. It uses no NCCL. */
void meet(void);
/* Waits for a non-blocking communicator. */
int settle(void *comm, int result);

/* These wait for the stream. `in` becomes the rank's values. */
float value(int rank, size_t index);
void fill(const struct rank *rank);
void expect_copy(const struct rank *rank, const float *buffer, size_t count, int from,
                 size_t first);

enum sums { PLAIN, ORDERED, APPROXIMATE };
/* What the environment says of the calls that can be routed. */
enum sums routed(void);
/* `buffer` must have `factor` times the sum of all ranks' values, from index `first` on. */
void expect_sum(const struct rank *rank, const float *buffer, size_t count, size_t first,
                float factor, enum sums sums);

/* From `in` to `out`. */
int sum(const struct rank *rank);
/* Fills, sums, checks the result and that all ranks have its bits, and that the device has stayed.
 */
void check_sum(const struct rank *rank);

#endif
