/*
 * An NCCL program of one rank, as a library for Python to load or as an executable. It declares
 * what it calls, since the stand-ins have no header.
 */
#include <stdio.h>

struct id {
    char bytes[128];
};
enum { FLOAT64 = 8, SUM = 0, TO_DEVICE = 1, TO_HOST = 2 };

int MALLOC(void **pointer, size_t bytes);
int MEMCPY(void *to, const void *from, size_t bytes, int direction, void *stream);
int SYNCHRONIZE(void *stream);
int ncclGetUniqueId(struct id *id);
int ncclCommInitRank(void **comm, int size, struct id id, int rank);
int ncclAllReduce(const void *send, void *recv, size_t count, int type, int op, void *comm,
                  void *stream);
int ncclReduce(const void *send, void *recv, size_t count, int type, int op, int root, void *comm,
               void *stream);
int ncclGroupStart(void);
int ncclGroupEnd(void);
int ncclCommDestroy(void *comm);

int main(void)
{
    struct id id;
    void *comm;
    double host[3] = {1.5, 2.5, 3.5}, *in, *out;
    int failed = MALLOC((void **)&in, sizeof host) || MALLOC((void **)&out, sizeof host) ||
                 MEMCPY(in, host, sizeof host, TO_DEVICE, NULL) || ncclGetUniqueId(&id) ||
                 ncclCommInitRank(&comm, 1, id, 0) ||
                 ncclAllReduce(in, out, 3, FLOAT64, SUM, comm, NULL) || ncclGroupStart() ||
                 ncclReduce(in + 2, out, 1, FLOAT64, SUM, 0, comm, NULL) || ncclGroupEnd() ||
                 MEMCPY(host, out, sizeof host, TO_HOST, NULL) || SYNCHRONIZE(NULL) ||
                 ncclCommDestroy(comm);
    printf("%g %g %g\n", host[0], host[1], host[2]);
    return failed;
}
