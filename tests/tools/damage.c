/*
 * Preloaded to show that checks can fail. After each collective of more than one element that is
 * not the tools' own traffic (UInt8), it spoils the last element of block 0 on rank DAMAGE_RANK.
 * DAMAGE says how:
 *
 *   bit    flips its lowest bit
 *   nan    makes it a NaN
 *   stale  puts back what was there before the call
 *   big    adds 1 to a Float32
 *   slow   leaves it alone, and sleeps for 20 ms
 *
 * With DAMAGE=request, it flips that bit only after a RequestWait.
 * With DAMAGE=coarse, every rank instead clears the low 20 bits of each Float32 in block 0.
 * With DAMAGE=trace, that rank lists its broadcasts and barriers on standard error instead.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/clock.h"
#include "common/util/types.h"

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

struct victim {
    unsigned char *element; /* NULL if this call is spared */
    size_t size;
    unsigned char before[8];
    uint32_t *floats; /* to make coarse */
    size_t count;
};

static bool mode_is(const char *mode)
{
    const char *text = getenv("DAMAGE");
    return text && strcmp(text, mode) == 0;
}

static bool is_chosen(infinicclComm_t comm)
{
    const char *text = getenv("DAMAGE_RANK");
    int rank = -1;
    REAL(infinicclCommUserRank)(comm, &rank);
    return text && rank == strtol(text, NULL, 10);
}

static unsigned char *latest_element;

static struct victim choose(void *recv, size_t count, infinicclDataType_t type,
                            infinicclComm_t comm)
{
    struct victim victim = {.size = iccl_type_size(type)};
    if (recv && type == infinicclFloat32 && mode_is("coarse"))
        return (struct victim){.floats = recv, .count = count};
    if (recv && count > 1 && type != infinicclUInt8 && is_chosen(comm)) {
        victim.element = (unsigned char *)recv + (count - 1) * victim.size;
        memcpy(victim.before, victim.element, victim.size);
    }
    latest_element = victim.element;
    return victim;
}

static infinicclResult_t spoil(const struct victim *victim, infinicclResult_t result)
{
    for (size_t i = 0; i < victim->count; i++)
        victim->floats[i] &= 0xfff00000;
    if (!victim->element)
        return result;
    if (mode_is("bit"))
        *victim->element ^= 1;
    else if (mode_is("big"))
        *(float *)(void *)victim->element += 1;
    else if (mode_is("nan"))
        memset(victim->element, 0xff, victim->size);
    else if (mode_is("stale"))
        memcpy(victim->element, victim->before, victim->size);
    else if (mode_is("slow"))
        iccl_sleep(20 * ICCL_MILLISECOND);
    return result;
}

#define UNWRAP(...) __VA_ARGS__
/* `parameters` and `arguments` are those between the type and the communicator. */
#define DAMAGED(name, parameters, arguments)                                                       \
    infinicclResult_t name(const void *send, void *recv, size_t count, infinicclDataType_t type,   \
                           UNWRAP parameters infinicclComm_t comm, void *stream)                   \
    {                                                                                              \
        struct victim victim = choose(recv, count, type, comm);                                    \
        return spoil(&victim, REAL(name)(send, recv, count, type, UNWRAP arguments comm, stream)); \
    }

DAMAGED(infinicclAllReduce, (infinicclRedOp_t op, ), (op, ))
DAMAGED(infinicclReduceScatter, (infinicclRedOp_t op, ), (op, ))
DAMAGED(infinicclReduce, (infinicclRedOp_t op, int root, ), (op, root, ))
DAMAGED(infinicclAllGather, (), ())
DAMAGED(infinicclAllToAll, (), ())
DAMAGED(infinicclGather, (int root, ), (root, ))
DAMAGED(infinicclScatter, (int root, ), (root, ))

infinicclResult_t infinicclBroadcast(const void *send, void *recv, size_t count,
                                     infinicclDataType_t type, int root, infinicclComm_t comm,
                                     void *stream)
{
    if (mode_is("trace") && is_chosen(comm))
        fprintf(stderr, "trace: root%d\n", root);
    struct victim victim = choose(recv, count, type, comm);
    return spoil(&victim, REAL(infinicclBroadcast)(send, recv, count, type, root, comm, stream));
}

infinicclResult_t infinicclBarrier(infinicclComm_t comm, void *stream)
{
    if (mode_is("trace") && is_chosen(comm))
        fputs("trace: barrier\n", stderr);
    return REAL(infinicclBarrier)(comm, stream);
}

/* In a group, the data arrives at its end. */
static struct victim queued;
static bool in_group;

infinicclResult_t infinicclGroupStart(void)
{
    in_group = true;
    return REAL(infinicclGroupStart)();
}

infinicclResult_t infinicclRecv(void *buffer, size_t count, infinicclDataType_t type, int peer,
                                infinicclComm_t comm, void *stream)
{
    struct victim victim = choose(buffer, count, type, comm);
    if (in_group)
        queued = victim;
    infinicclResult_t result = REAL(infinicclRecv)(buffer, count, type, peer, comm, stream);
    return in_group ? result : spoil(&victim, result);
}

infinicclResult_t infinicclGroupEnd(void)
{
    struct victim victim = queued;
    queued = (struct victim){0};
    in_group = false;
    return spoil(&victim, REAL(infinicclGroupEnd)());
}

infinicclResult_t infinicclRequestWait(infinicclRequest_t request)
{
    infinicclResult_t result = REAL(infinicclRequestWait)(request);
    if (latest_element && mode_is("request"))
        *latest_element ^= 1;
    return result;
}
