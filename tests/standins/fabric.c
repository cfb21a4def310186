#include "tests/standins/fabric.h"

#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RING_BYTES = 128 * 1024, NAME_BYTES = 80, FIRST_TICKET = 200 };

struct ring {
    _Atomic size_t written, read;
    size_t bytes; /* of the transfer that has the ring */
    char data[RING_BYTES];
};

struct shared {
    atomic_int arrived;
    atomic_bool offers[CONNECTION_KINDS][MOST_RANKS][MOST_RANKS];
    sem_t bells[MOST_RANKS];
    char hosts[MOST_RANKS][NAME_BYTES], gpus[MOST_RANKS][NAME_BYTES];
    struct ring rings[2][MOST_RANKS][MOST_RANKS];
};

struct fabric {
    struct shared *shared;
    struct ticket ticket;
    int rank, size;
    bool hides;
    atomic_bool aborted;
};

static struct shared *map(int descriptor)
{
    void *memory =
        mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

bool fabric_make(struct ticket *ticket)
{
    /* Above all other descriptors, so that an id comes again once its ranks have met. */
    int memory = memfd_create("fabric", MFD_CLOEXEC);
    *ticket = (struct ticket){getpid(), fcntl(memory, F_DUPFD_CLOEXEC, FIRST_TICKET)};
    close(memory);
    struct shared *shared =
        ftruncate(ticket->descriptor, sizeof *shared) == 0 ? map(ticket->descriptor) : NULL;
    for (int rank = 0; shared && rank < MOST_RANKS; rank++)
        sem_init(&shared->bells[rank], 1, 0);
    return shared && munmap(shared, sizeof *shared) == 0;
}

enum outcome fabric_open(struct ticket ticket, int rank, int size, const char *host,
                         const char *gpu, bool hides, struct fabric **fabric)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket.pid, ticket.descriptor);
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return BAD_ID;
    struct shared *shared = map(descriptor);
    close(descriptor);
    if (!shared || !(*fabric = malloc(sizeof **fabric)))
        abort();
    **fabric = (struct fabric){shared, ticket, rank, size, hides, false};
    snprintf(shared->hosts[rank], NAME_BYTES, "%s", host);
    snprintf(shared->gpus[rank], NAME_BYTES, "%s", gpu);
    shared->arrived++;
    return FINE;
}

static bool are_neighbours(const struct shared *shared, int a, int b)
{
    return a != b && strcmp(shared->hosts[a], shared->hosts[b]) == 0;
}

enum outcome fabric_join(struct fabric *fabric)
{
    const struct shared *shared = fabric->shared;
    for (; shared->arrived < fabric->size; usleep(200))
        if (fabric->aborted)
            return ABORTED;
    if (fabric->rank == 0 && fabric->ticket.pid == getpid())
        close(fabric->ticket.descriptor);
    for (int a = 0; a < fabric->size; a++)
        for (int b = 0; b < a; b++)
            if (are_neighbours(shared, a, b) && strcmp(shared->gpus[a], shared->gpus[b]) == 0)
                return DUPLICATE_GPU;
    return FINE;
}

void fabric_offer(struct fabric *fabric, struct connection connection)
{
    fabric->shared->offers[connection.kind][fabric->rank][connection.peer] = true;
}

bool fabric_has_offered(const struct fabric *fabric, struct connection connection)
{
    return fabric->shared->offers[connection.kind][fabric->rank][connection.peer];
}

enum outcome fabric_connect(const struct fabric *fabric, struct connection connection)
{
    const struct shared *shared = fabric->shared;
    const bool among_all = connection.kind >= RING;
    for (int peer = 0; peer < fabric->size; peer++) {
        if (!among_all && peer != connection.peer)
            continue;
        if (fabric->hides && are_neighbours(shared, fabric->rank, peer))
            return HIDDEN_PEER;
        const atomic_bool *theirs =
            among_all ? &shared->offers[connection.kind][peer][0]
                      : &shared->offers[connection.kind == TO_PEER ? FROM_PEER : TO_PEER][peer]
                                       [fabric->rank];
        for (; !*theirs; usleep(100))
            if (fabric->aborted)
                return ABORTED;
    }
    return FINE;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Returns whether it moved any bytes. */
static bool step(struct ring *ring, struct transfer *transfer)
{
    size_t written = ring->written, read = ring->read;
    size_t at = (transfer->sending ? written : read) % RING_BYTES;
    size_t ready = transfer->sending ? RING_BYTES - (written - read) : written - read;
    size_t bytes = least(least(ready, RING_BYTES - at), transfer->bytes - transfer->done);
    if (!bytes || (!transfer->sending && ring->bytes != transfer->bytes))
        return false;
    if (transfer->sending) {
        if (!transfer->done)
            ring->bytes = transfer->bytes;
        memcpy(ring->data + at, transfer->data + transfer->done, bytes);
        ring->written += bytes;
    } else {
        memcpy(transfer->data + transfer->done, ring->data + at, bytes);
        ring->read += bytes;
    }
    transfer->done += bytes;
    return true;
}

enum outcome fabric_run(struct fabric *fabric, struct transfer *transfers, int count)
{
    struct shared *shared = fabric->shared;
    while (!fabric->aborted) {
        bool taken[2][2][MOST_RANKS] = {0}, pending = false, moved = false;
        for (struct transfer *transfer = transfers; transfer < transfers + count; transfer++) {
            if (transfer->peer < 0 ||
                taken[transfer->collective][transfer->sending][transfer->peer])
                continue;
            int peer = transfer->peer, self = fabric->rank;
            struct ring *ring =
                &shared->rings[transfer->collective][transfer->sending ? self : peer]
                              [transfer->sending ? peer : self];
            if (step(ring, transfer)) {
                moved = true;
                sem_post(&shared->bells[peer]);
            }
            if (transfer->done == transfer->bytes &&
                (!transfer->sending || ring->read == ring->written))
                transfer->peer = -1;
            else
                pending = taken[transfer->collective][transfer->sending][peer] = true;
        }
        if (!pending)
            return FINE;
        if (!moved)
            sem_wait(&shared->bells[fabric->rank]);
    }
    return ABORTED;
}

void fabric_abort(struct fabric *fabric)
{
    fabric->aborted = true;
    sem_post(&fabric->shared->bells[fabric->rank]);
}

void fabric_leave(struct fabric *fabric)
{
    munmap(fabric->shared, sizeof *fabric->shared);
    free(fabric);
}
