/* NCCL and the runtime whose prefix is RUNTIME, declared here since the stand-ins have no header.
 */
#ifndef ICCL_TESTS_NCCL_API_H
#define ICCL_TESTS_NCCL_API_H

#include <stddef.h>

#ifndef RUNTIME
#define RUNTIME cuda
#endif
#define PASTE(prefix, name) prefix##name
#define PREFIXED(prefix, name) PASTE(prefix, name)
#define GPU(name) PREFIXED(RUNTIME, name)

enum { ANY_DIRECTION = 4, NON_BLOCKING = 1, CAPTURE_GLOBAL = 0 };

int GPU(GetDeviceCount)(int *count);
int GPU(GetDevice)(int *device);
int GPU(SetDevice)(int device);
int GPU(Malloc)(void **pointer, size_t bytes);
int GPU(MemcpyAsync)(void *to, const void *from, size_t bytes, int direction, void *stream);
int GPU(StreamCreateWithFlags)(void **stream, unsigned flags);
int GPU(StreamSynchronize)(void *stream);
int GPU(LaunchHostFunc)(void *stream, void (*function)(void *), void *argument);
int GPU(StreamBeginCapture)(void *stream, int mode);
int GPU(StreamEndCapture)(void *stream, void **graph);
int GPU(GraphInstantiateWithFlags)(void **executable, void *graph, unsigned long long flags);
int GPU(GraphLaunch)(void *executable, void *stream);
int GPU(GraphDestroy)(void *graph);
int GPU(GraphExecDestroy)(void *executable);

enum { INT32 = 2, UINT64 = 5, FLOAT32 = 7 };
enum { SUM = 0, MAX = 2, AVG = 4 };
enum { INVALID_ARGUMENT = 4, INVALID_USAGE = 5, REMOTE_ERROR = 6, IN_PROGRESS = 7 };
enum { HOST_SCALAR = 1, NO_COLOR = -1, SHRINK_ABORT = 1 };

struct id {
    char bytes[128];
};

/* As NCCL 2.14 has it. */
struct config {
    size_t size;
    unsigned magic, version;
    int blocking;
};
#define CONFIG(blocking) (&(struct config){sizeof(struct config), 0xcafebeef, 21400, blocking})

/* As NCCL 2.32 has it. */
struct call_config {
    size_t size;
    unsigned magic;
    char tuning[52];
    void *launch_event;
};

#define DATA const void *send, void *recv, size_t count, int type
#define WHERE void *comm, void *stream
int ncclGetUniqueId(struct id *id);
int ncclCommInitRank(void **comm, int size, struct id id, int rank);
int ncclCommInitRankConfig(void **comm, int size, struct id id, int rank, struct config *config);
int ncclCommInitAll(void **comms, int count, const int *devices);
int ncclCommSplit(void *comm, int color, int key, void **child, struct config *config);
int ncclCommFinalize(void *comm);
int ncclCommDestroy(void *comm);
int ncclCommAbort(void *comm);
int ncclCommGetAsyncError(void *comm, int *state);
const char *ncclGetLastError(void *comm);
int ncclRedOpCreatePreMulSum(int *op, void *scalar, int type, int residence, void *comm);
int ncclRedOpDestroy(int op, void *comm);
int ncclGroupStart(void);
int ncclGroupEnd(void);
int ncclAllReduce(DATA, int op, WHERE);
int ncclReduce(DATA, int op, int root, WHERE);
int ncclReduceScatter(DATA, int op, WHERE);
int ncclBroadcast(DATA, int root, WHERE);
int ncclBcast(void *buffer, size_t count, int type, int root, WHERE);
int ncclAllGather(DATA, WHERE);
int ncclSend(const void *buffer, size_t count, int type, int peer, WHERE);
int ncclRecv(void *buffer, size_t count, int type, int peer, WHERE);

/* So that the program links without them. */
#define OPTIONAL __attribute__((weak))
OPTIONAL int cudaMallocHost(void **pointer, size_t bytes);
OPTIONAL int ncclCommInitRankScalable(void **comm, int size, int rank, int count, struct id *ids,
                                      struct config *config);
OPTIONAL int ncclCommShrink(void *comm, int *excluded, int count, void **child,
                            struct config *config, int flags);
OPTIONAL int ncclCommRevoke(void *comm, int flags);
OPTIONAL int ncclGroupSimulateEnd(void *estimate);
OPTIONAL int ncclAllReduceConfig(DATA, int op, WHERE, const struct call_config *config);
OPTIONAL int ncclAlltoAll(DATA, WHERE);
OPTIONAL int ncclGather(DATA, int root, WHERE);
OPTIONAL int ncclScatter(DATA, int root, WHERE);

#endif
