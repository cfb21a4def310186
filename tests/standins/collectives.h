/* What collectives.c shares with nccl.c. Functions return the vendor's status. */
#ifndef ICCL_TESTS_STANDIN_COLLECTIVES_H
#define ICCL_TESTS_STANDIN_COLLECTIVES_H

#include "tests/standins/board.h"
#include "tests/standins/kernel.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#if defined(VENDOR_cambricon)
#define API(name) STANDIN_EXPORT int cncl##name
enum { ID_BYTES = 136, OPS = 4, VERSION = 12500 };
enum {
    DEVICE_ERROR = 0x02,
    IN_PROGRESS = 0x06,
    BAD_ARGUMENT = 0x07,
    BAD_USAGE = 0x16,
    REMOTE = 0x16
};
#else
#if defined(VENDOR_metax) || defined(VENDOR_moore)
#define API(name) STANDIN_EXPORT int mccl##name
#else
#define API(name) STANDIN_EXPORT int nccl##name
#endif
enum { ID_BYTES = 128, OPS = 5, VERSION = 22809 };
enum { DEVICE_ERROR = 1, BAD_ARGUMENT = 4, BAD_USAGE = 5, REMOTE = 6, IN_PROGRESS = 7 };
#endif

/* What counts lies at the very end, so an id that was cut short is refused. */
struct id {
    char padding[ID_BYTES - sizeof(struct ticket) - sizeof(int)];
    int bytes;
    struct ticket ticket;
};

enum { MOST_OPS = 8 };

/* What each `struct comm` is the start of. */
struct library_comm {
    struct comm comm;
    struct board board;
    /* Before 2.27, a non-blocking call is in the storage of `comm.maker` until that thread's next.
     */
    bool is_tied;
    bool is_closed; /* finalized or revoked */
    struct {
        bool exists;
        float factor;
    } ops[MOST_OPS];
    struct scaled_input {
        struct scaled_input *next;
        const float *from;
        float factor;
        size_t count;
        float values[];
    } * inputs;
    struct library_comm *next_starting;
};

static inline struct library_comm *library_of(struct comm *comm)
{
    return (struct library_comm *)comm;
}

#define DATA const void *send, void *recv, size_t count, int type
#define WHERE struct comm *comm, void *stream

int refuse(int status, const char *why);
int make_id(struct id *id);
int join(struct comm **out, const struct id *id, int rank, int size, int device, bool blocking);
/* Whether the communicator can take a call now. */
int check_ready(struct comm *comm);
int post(enum kind kind, DATA, int op, int root, WHERE);
int open_group(void);
/* Without `launches`, the outermost drops its calls. */
int close_group(bool launches);

#endif
