#include "backends/native/shm/shm.h"

#include <stdlib.h>
#include <unistd.h>

static void free_outbox(struct iccl_shm *shm, struct iccl_outbox *outbox)
{
    iccl_slots_forget(&shm->slots, outbox->writers, outbox->writer_count * sizeof *outbox->writers);
    for (int i = 0; i < outbox->writer_count; i++)
        iccl_ring_writer_release(&outbox->writers[i]);
    iccl_segment_free(&shm->segment, outbox->offset, outbox->bytes);
    free(outbox);
}

static void sweep(struct iccl_shm *shm)
{
    pthread_mutex_lock(&shm->lock);
    for (struct iccl_outbox **link = &shm->retired, *outbox; (outbox = *link);) {
        if (*outbox->users) {
            link = &outbox->next;
            continue;
        }
        *link = outbox->next;
        free_outbox(shm, outbox);
    }
    pthread_mutex_unlock(&shm->lock);
}

/* Blocks that others may still read stay as they are. */
static void close_shm(struct iccl_resource *resource)
{
    struct iccl_shm *shm = (struct iccl_shm *)resource;
    for (struct iccl_outbox *outbox; (outbox = shm->retired); free(outbox)) {
        shm->retired = outbox->next;
        for (int i = 0; i < outbox->writer_count; i++)
            iccl_ring_writer_abandon(&outbox->writers[i]);
    }
    iccl_slots_release(&shm->slots);
    iccl_segment_close(&shm->segment);
    pthread_mutex_destroy(&shm->lock);
    free(shm);
}

static const struct iccl_resource_ops ops = {.close = close_shm};

infinicclResult_t iccl_shm_open(uint64_t id, int file, struct iccl_shm **out)
{
    struct iccl_shm *shm = malloc(sizeof *shm);
    if (!shm) {
        if (file >= 0)
            close(file);
        return iccl_fail_memory();
    }
    *shm = (struct iccl_shm){
        .id = id, .slots = {.segment = &shm->segment}, .lock = PTHREAD_MUTEX_INITIALIZER};
    infinicclResult_t result = iccl_segment_open(&shm->segment, file);
    if (result != infinicclSuccess) {
        close_shm(&shm->resource);
        return result;
    }
    iccl_context_add(&shm->resource, &ops);
    *out = shm;
    return infinicclSuccess;
}

struct known_shms {
    struct iccl_shm *const *list;
    int count;
};

static bool is_other(struct iccl_resource *resource, const void *wish)
{
    const struct known_shms *known = wish;
    for (int i = 0; i < known->count; i++)
        if (known->list[i]->id == ((struct iccl_shm *)resource)->id)
            return false;
    return true;
}

struct iccl_shm *iccl_shm_find_other(struct iccl_shm *const *known, int count)
{
    return (struct iccl_shm *)iccl_context_find(&ops, is_other, &(struct known_shms){known, count});
}

infinicclResult_t iccl_shm_make_outbox(struct iccl_shm *shm, size_t bytes, int writer_count,
                                       struct iccl_outbox **out)
{
    sweep(shm);
    struct iccl_outbox *outbox = calloc(1, sizeof *outbox + writer_count * sizeof *outbox->writers);
    if (!outbox)
        return iccl_fail_memory();
    outbox->bytes = bytes;
    outbox->writer_count = writer_count;
    infinicclResult_t result = iccl_segment_allocate(&shm->segment, bytes, &outbox->offset);
    if (result == infinicclSuccess)
        *out = outbox;
    else
        free(outbox);
    return result;
}

void iccl_shm_retire_outbox(struct iccl_shm *shm, struct iccl_outbox *outbox)
{
    pthread_mutex_lock(&shm->lock);
    outbox->next = shm->retired;
    shm->retired = outbox;
    pthread_mutex_unlock(&shm->lock);
    sweep(shm);
}
