/* One rank of a case. Every wait of a case ends by itself, so a hang is the library's. */
#ifndef ICCL_TESTS_GPU_JOB_H
#define ICCL_TESTS_GPU_JOB_H

#include "infiniccl/infiniccl.h"
#include "tests/gpu/runtime.h"

/* In elements: one more than a small Send takes; and several slices, with a short last one. */
enum { MESSAGE = 1025, LARGE = 1300000 };

extern struct job {
    infinicclComm_t comm; /* NULL once a case has ended it */
    int rank, size, device, next, before;
    bool has_gpu; /* a CPU rank has host memory and no stream */
    void *stream;
    infinicclDataType_t type; /* Int32, or Float32 where ICCL_COMPRESS is set */
    int32_t *in, *out;        /* LARGE elements each */
} job;

struct test_case {
    const char *name;
    void (*run)(void);
};

/* Each ends at a NULL name. */
extern const struct test_case codec_cases[], comm_cases[], failure_cases[], graph_cases[],
    stream_cases[], thread_cases[];

_Noreturn void give_up(const char *file, int line, const char *what);
#define CHECK(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))
#define MUST(call) CHECK((call) == 0)

/* Of elements of 4 bytes. It waits for the stream. */
void copy(void *to, const void *from, size_t count);
/* How far ICCL_COMPRESS may take a result from the truth, if that is at most so large. */
float tolerance(float largest);
/* Element i becomes factor * (i % 1000 + 1). Both wait for the stream. */
void fill(int32_t *buffer, size_t count, int factor);
bool holds(const int32_t *buffer, size_t count, int factor);
/* The factor of a sum over all ranks, if each has its rank plus one. */
int total(void);

infinicclResult_t sum(infinicclComm_t comm, size_t count);
/* On the job's communicator. It has another algorithm than a small one. */
infinicclResult_t large_sum(void);
/* Makes a sum, and checks its result. */
void check_sum(infinicclComm_t comm, size_t count);
/* A group: from `in` to the next rank, and from the one before to `out`. */
infinicclResult_t shift(size_t count);

/* Holds the job's stream up. The second is false if the gate has had to open by itself. */
void close_gate(void);
bool open_gate(void);

/* On the job's stream. The third checks `out` after each of several launches, and ends the graph.
 */
void begin_capture(void);
void *end_capture(void);
void replay(void *graph, size_t count, int factor);

/* Waits for the communicator's error, which must be this one and have this text in its message. */
void expect_error(infinicclResult_t expected, const char *text);

#endif
