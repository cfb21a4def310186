/*
 * Jobs, communicators and collectives.
 *
 * Counts and offsets are in elements. On host memory a call returns when its result is ready and
 * ignores the stream; on device memory it is ordered on the stream. A communicator serves one
 * thread at a time, except for CommAbort, the queries and its requests. After any error but
 * InvalidArgument, or a refusal to be captured in a graph, a communicator keeps returning that
 * error, and can only be shrunk or destroyed.
 */
#ifndef INFINICCL_COMM_H
#define INFINICCL_COMM_H

#include <stddef.h>

#include "data_type.h"
#include "return_status.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define INFINICCL_UNIQUE_ID_BYTES 128

typedef void *infinicclComm_t;
typedef void *infinicclRequest_t;

typedef struct {
    char internal[INFINICCL_UNIQUE_ID_BYTES];
} infinicclUniqueId;

/*
 * Integer Sum and Prod wrap. Integer Avg is the exact mean, truncated toward zero. Float16,
 * BFloat16 and the 8-bit floats accumulate in Float32. Max and Min give NaN if any rank holds one.
 */
typedef enum {
    infinicclSum = 0,
    infinicclProd = 1,
    infinicclMax = 2,
    infinicclMin = 3,
    infinicclAvg = 4,
    infinicclNumOps = 5, /* of those above, which take every type */

    /* For integer types only. */
    infinicclBitAnd = 16,
    infinicclBitOr = 17,
    infinicclBitXor = 18
} infinicclRedOp_t;

/* Joins the launcher's job. Calls nest: the Finalize that matches the first Init leaves it. */
infinicclResult_t infinicclInit(int *argc, char ***argv);
infinicclResult_t infinicclFinalize(void);

/* This process's place in the job. These need Init. */
infinicclResult_t infinicclGetRank(int *rank);
infinicclResult_t infinicclGetSize(int *size);
infinicclResult_t infinicclGetLocalRank(int *rank);

infinicclResult_t infinicclGetVersion(int *version);
const char *infinicclGetErrorString(infinicclResult_t result);
/* Why `comm` failed or, if it has not or is NULL, this thread's latest error. Never NULL. */
const char *infinicclGetLastError(infinicclComm_t comm);

/*
 * Collective over the whole job; writes one handle. The rank's device is devlist[local rank] if
 * devlist is given, and `ndev` is only the length of that list.
 */
infinicclResult_t infinicclCommInitAll(infinicclComm_t *comm, int ndev, const int *devlist);

/*
 * A communicator with no launcher and no Init: one process makes an id and hands it to `nranks`
 * processes or threads. That process must live until they all have their handle.
 */
infinicclResult_t infinicclGetUniqueId(infinicclUniqueId *id);
infinicclResult_t infinicclCommInitRank(infinicclComm_t *comm, int nranks, infinicclUniqueId id,
                                        int rank);

/* Collective. Ranks of one color form a communicator, in key order; a negative color gets NULL. */
infinicclResult_t infinicclCommSplit(infinicclComm_t comm, int color, int key,
                                     infinicclComm_t *out);
/*
 * Collective over the ranks that are left, on a failed or a sound communicator. They all get the
 * same members, in their old order. A rank that dies meanwhile is left out too, or fails the next
 * call on `*out`. One that does not answer is left out after the time-out, and gets RemoteError, as
 * do all ranks of a minority. `comm` is still to be destroyed. NotSupported on the MPI backends.
 */
infinicclResult_t infinicclCommShrink(infinicclComm_t comm, infinicclComm_t *out);
/* For each member, its rank in the communicator that CommInitAll or CommInitRank made. */
infinicclResult_t infinicclCommOriginalRanks(infinicclComm_t comm, int *ranks);
/* Waits for the communicator's requests first. */
infinicclResult_t infinicclCommDestroy(infinicclComm_t comm);
/* From any thread: ends its calls and requests, tells the other ranks, and destroys it. */
infinicclResult_t infinicclCommAbort(infinicclComm_t comm);

infinicclResult_t infinicclCommCount(infinicclComm_t comm, int *count);
infinicclResult_t infinicclCommUserRank(infinicclComm_t comm, int *rank);
infinicclResult_t infinicclCommDevice(infinicclComm_t comm, int *device);
infinicclResult_t infinicclCommGetAsyncError(infinicclComm_t comm, infinicclResult_t *error);
/* Collective: every rank passes the same name and value. */
infinicclResult_t infinicclCommSetOption(infinicclComm_t comm, const char *name, const char *value);
/* Not collective: how long this rank waits for another, from its next call on. 0 is for ever. */
infinicclResult_t infinicclCommSetTimeout(infinicclComm_t comm, size_t milliseconds);
/*
 * Names the communicator in the trace of --iccl-profile and in its report. It is local, and never
 * waits for a call. Up to 95 bytes are copied, and no UTF-8 character is cut in two.
 */
infinicclResult_t infinicclCommSetName(infinicclComm_t comm, const char *name);

/* Calls between these two are queued, and all run together in the outermost GroupEnd. */
infinicclResult_t infinicclGroupStart(void);
infinicclResult_t infinicclGroupEnd(void);

/*
 * Ends the outermost group without waiting for any other rank. Its calls go on in the background,
 * and their buffers belong to the library until the request has ended. Each request is given to
 * Wait or Notify, or to Test until that says it is done, by any one thread.
 */
infinicclResult_t infinicclGroupEndAsync(infinicclRequest_t *request);
/* Returns the calls' result, and frees the request. */
infinicclResult_t infinicclRequestWait(infinicclRequest_t request);
/* The same, with `*done` 1, if the calls have ended. Otherwise Success with `*done` 0. */
infinicclResult_t infinicclRequestTest(infinicclRequest_t request, int *done);
/* Takes the request over. `callback` runs once, on any thread, and must not block. */
infinicclResult_t infinicclRequestNotify(infinicclRequest_t request,
                                         void (*callback)(void *argument, infinicclResult_t result),
                                         void *argument);

/*
 * While this thread waits in a collective, Send, Recv, GroupEnd or RequestWait, it calls `callback`
 * again and again, and never sleeps. The callback must not call this library. NULL removes it.
 */
infinicclResult_t infinicclSetIdleCallback(void (*callback)(void *argument), void *argument);

infinicclResult_t infinicclBarrier(infinicclComm_t comm, void *stream);

/* In place: send == recv. Buffers that only the root uses may be NULL elsewhere. */
infinicclResult_t infinicclAllReduce(const void *send, void *recv, size_t count,
                                     infinicclDataType_t type, infinicclRedOp_t op,
                                     infinicclComm_t comm, void *stream);
infinicclResult_t infinicclReduce(const void *send, void *recv, size_t count,
                                  infinicclDataType_t type, infinicclRedOp_t op, int root,
                                  infinicclComm_t comm, void *stream);
infinicclResult_t infinicclBroadcast(const void *send, void *recv, size_t count,
                                     infinicclDataType_t type, int root, infinicclComm_t comm,
                                     void *stream);
infinicclResult_t infinicclBcast(void *buffer, size_t count, infinicclDataType_t type, int root,
                                 infinicclComm_t comm, void *stream);

/*
 * `count` is per rank. In place: the smaller buffer is this rank's block of the larger one, or
 * send == recv for AllToAll.
 */
infinicclResult_t infinicclReduceScatter(const void *send, void *recv, size_t count,
                                         infinicclDataType_t type, infinicclRedOp_t op,
                                         infinicclComm_t comm, void *stream);
infinicclResult_t infinicclAllGather(const void *send, void *recv, size_t count,
                                     infinicclDataType_t type, infinicclComm_t comm, void *stream);
infinicclResult_t infinicclGather(const void *send, void *recv, size_t count,
                                  infinicclDataType_t type, int root, infinicclComm_t comm,
                                  void *stream);
infinicclResult_t infinicclScatter(const void *send, void *recv, size_t count,
                                   infinicclDataType_t type, int root, infinicclComm_t comm,
                                   void *stream);
infinicclResult_t infinicclAllToAll(const void *send, void *recv, size_t count,
                                    infinicclDataType_t type, infinicclComm_t comm, void *stream);

/* A count per rank, which every rank passes. NULL offsets mean that the blocks are packed. */
infinicclResult_t infinicclReduceScatterV(const void *send, void *recv, const size_t *counts,
                                          infinicclDataType_t type, infinicclRedOp_t op,
                                          infinicclComm_t comm, void *stream);
infinicclResult_t infinicclAllGatherV(const void *send, void *recv, const size_t *counts,
                                      const size_t *offsets, infinicclDataType_t type,
                                      infinicclComm_t comm, void *stream);
infinicclResult_t infinicclGatherV(const void *send, void *recv, const size_t *counts,
                                   const size_t *offsets, infinicclDataType_t type, int root,
                                   infinicclComm_t comm, void *stream);
infinicclResult_t infinicclScatterV(const void *send, void *recv, const size_t *counts,
                                    const size_t *offsets, infinicclDataType_t type, int root,
                                    infinicclComm_t comm, void *stream);
infinicclResult_t infinicclAllToAllV(const void *send, const size_t *sendcounts,
                                     const size_t *sendoffsets, void *recv,
                                     const size_t *recvcounts, const size_t *recvoffsets,
                                     infinicclDataType_t type, infinicclComm_t comm, void *stream);

/* Messages between two ranks arrive in order. A Send of up to 4 KiB does not wait for its Recv. */
infinicclResult_t infinicclSend(const void *buffer, size_t count, infinicclDataType_t type,
                                int peer, infinicclComm_t comm, void *stream);
infinicclResult_t infinicclRecv(void *buffer, size_t count, infinicclDataType_t type, int peer,
                                infinicclComm_t comm, void *stream);

/* Memory on this rank's device, so that one program runs on every vendor and on CPUs. */
infinicclResult_t infinicclMemAlloc(void **pointer, size_t bytes);
infinicclResult_t infinicclMemFree(void *pointer);
/* Any direction; returns when the copy is complete. */
infinicclResult_t infinicclMemcpy(void *dst, const void *src, size_t bytes);
infinicclResult_t infinicclStreamSynchronize(void *stream);

/*
 * A named range in the trace of --iccl-profile, with a size to show beside it, or 0. Ranges nest
 * in each thread, and an End too many is ignored. The first 95 bytes of the name are copied. They
 * need no Init, and do nothing when profiling is off.
 */
infinicclResult_t infinicclRangeBegin(const char *name, size_t bytes);
infinicclResult_t infinicclRangeEnd(void);
/* A step of the program ends here. It needs no Init, and does nothing when profiling is off. */
infinicclResult_t infinicclMarkStep(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
