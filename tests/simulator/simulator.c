#include "tests/simulator/simulator.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "backends/shape.h"
#include "common/util/types.h"
#include "devices/cpu/kernels/kernels.h"
#include "tests/simulator/steps.h"

typedef unsigned __int128 rank_set;

/* Messages on a lane are numbered at both ends, in the ports' `turn`. */
struct rank {
    struct iccl_layout layout;
    struct iccl_plan plan;
    struct iccl_schedule schedule;
    char **copies; /* of what each send read when its wave began */
    int pending;
    size_t wave;
    rank_set heard, heard_before_wave;
    uint32_t sent[ICCL_LANES][SIM_RANKS_MAX], expected[ICCL_LANES][SIM_RANKS_MAX],
        received[ICCL_LANES][SIM_RANKS_MAX];
};

struct sim {
    int size;
    struct sim_outcome outcome;
    struct rank ranks[];
};

static void require(struct sim *sim, bool condition, const char *fault)
{
    if (!condition && !sim->outcome.fault)
        sim->outcome.fault = fault;
}

/* Those that a broadcast on this lane reaches, with its sender. */
static struct iccl_places audience(const struct iccl_layout *layout, enum iccl_lane lane)
{
    return layout->domains.own[lane == ICCL_LANE_NODE_BCAST ? 0 : layout->domains.depth];
}

static void post_send(struct sim *sim, struct rank *rank, int index)
{
    const struct iccl_layout *layout = &rank->layout;
    struct iccl_step *step = &rank->plan.steps[index];
    struct iccl_port *port = step->ports;
    port->turn = rank->sent[port->lane][port->peer]++;
    step->posted = port->lane >= ICCL_LANE_NODE_BCAST ? audience(layout, port->lane).count - 1
                                                      : 1; /* readers left */
    rank->copies[index] = memcpy(malloc(step->count + 1), step->from, step->count);
    if (layout->node_of[port->peer] != layout->node)
        sim->outcome.bytes_leaving[layout->node] += step->count;
}

static void begin_wave(struct sim *sim, struct rank *rank)
{
    struct iccl_plan *plan = &rank->plan;
    rank->wave = rank->schedule.wave;
    iccl_schedule_next(&rank->schedule, plan);
    require(sim, plan->step_count <= plan->capacity && plan->port_count <= plan->capacity,
            "a wave exceeds iccl_plan_bound");
    rank->pending = plan->step_count;
    rank->heard_before_wave = rank->heard;
    for (int i = 0; i < plan->step_count; i++) {
        struct iccl_step *step = &plan->steps[i];
        if (step->action == ICCL_STEP_SEND) {
            post_send(sim, rank, i);
            continue;
        }
        if (step->action == ICCL_STEP_SEAL) {
            memmove(step->to, step->from, step->count);
            step->ended = true;
            rank->pending--;
            continue;
        }
        const char *hazard = step_hazard(plan, step);
        require(sim, !hazard, hazard);
        for (struct iccl_port *port = step->ports; port < step->ports + step->port_count; port++)
            if (port->peer >= 0)
                port->turn = rank->expected[port->lane][port->peer]++;
    }
}

/* The index of the peer's step that sends what `port` waits for, or -1. */
static int find_send(struct sim *sim, const struct rank *rank, const struct iccl_port *port)
{
    const struct rank *peer = &sim->ranks[port->peer];
    int target = port->lane >= ICCL_LANE_NODE_BCAST ? port->peer : rank->layout.rank;
    require(
        sim,
        port->lane < ICCL_LANE_NODE_BCAST ||
            iccl_places_hold(audience(&rank->layout, port->lane), rank->layout.place[port->peer]),
        "a broadcast leaves its node or domain");
    if (rank->received[port->lane][port->peer] != port->turn ||
        peer->sent[port->lane][target] <= port->turn)
        return -1;
    for (int i = 0; i < peer->plan.step_count; i++) {
        const struct iccl_step *step = &peer->plan.steps[i];
        if (step->action == ICCL_STEP_SEND && !step->ended && step->ports->peer == target &&
            step->ports->lane == port->lane)
            return step->ports->turn == port->turn ? i : -1;
    }
    return -1;
}

static void take_message(struct sim *sim, struct rank *rank, const struct iccl_port *port,
                         int index)
{
    struct rank *peer = &sim->ranks[port->peer];
    rank->received[port->lane][port->peer]++;
    rank->heard |= peer->heard_before_wave;
    if (--peer->plan.steps[index].posted)
        return;
    peer->plan.steps[index].ended = true;
    peer->pending--;
    free(peer->copies[index]);
    peer->copies[index] = NULL;
}

static bool try_step(struct sim *sim, struct rank *rank, struct iccl_step *step)
{
    const void *sources[SIM_RANKS_MAX] = {step->from};
    int sends[SIM_RANKS_MAX];
    for (int i = 0; i < step->port_count; i++) {
        const struct iccl_port *port = &step->ports[i];
        sources[i] = port->data;
        sends[i] = -1;
        if (port->peer < 0)
            continue;
        if ((sends[i] = find_send(sim, rank, port)) < 0)
            return false;
        const struct iccl_step *send = &sim->ranks[port->peer].plan.steps[sends[i]];
        require(sim, send->count == step_bytes(step, ICCL_KERNEL_FROM_PARTIAL), "lengths differ");
        require(sim, sim->ranks[port->peer].wave == rank->wave,
                "the ends of a message are in different waves");
        require(sim, !send->may_cma || !send->count || step->action == ICCL_STEP_RECV,
                "a reduction's source allows CMA");
        sources[i] = sim->ranks[port->peer].copies[sends[i]];
    }
    if (sim->outcome.fault)
        return false;
    if (step->action == ICCL_STEP_REDUCE)
        iccl_kernel_find(iccl_kernel_set(0), step->call->type, step->call->op,
                         step->form)(step->to, sources, step->port_count, step->count, sim->size);
    else if (step->count)
        memcpy(step->to, sources[0], step->count);
    for (int i = 0; i < step->port_count; i++)
        if (sends[i] >= 0)
            take_message(sim, rank, &step->ports[i], sends[i]);
    step->ended = true;
    rank->pending--;
    return true;
}

static bool advance(struct sim *sim, struct rank *rank)
{
    bool moved = false;
    for (; !rank->pending && rank->schedule.algorithm; moved = true)
        begin_wave(sim, rank);
    for (int i = 0; i < rank->plan.step_count; i++) {
        struct iccl_step *step = &rank->plan.steps[i];
        if (!step->ended && step->action != ICCL_STEP_SEND)
            moved |= try_step(sim, rank, step);
    }
    return moved;
}

struct sim_outcome sim_run(struct sim *sim, const struct iccl_call *calls,
                           const struct iccl_tuning *tuning, struct sim_mode mode)
{
    static struct iccl_parcel parcels[2];
    memset(&sim->outcome, 0, sizeof sim->outcome);
    for (int i = 0; i < sim->size; i++) {
        struct rank *rank = &sim->ranks[i];
        rank->plan.call = &calls[i];
        rank->plan.deterministic = mode.deterministic;
        rank->plan.parcels =
            mode.compressed && rank->layout.nodes > 1 && calls[i].count ? parcels : NULL;
        rank->schedule.tuning = tuning;
        rank->heard = (rank_set)1 << i;
        iccl_plan_clear(&rank->plan);
        iccl_schedule_begin(&rank->schedule, &rank->plan);
        require(sim, rank->schedule.algorithm == sim->ranks[0].schedule.algorithm,
                "ranks choose different algorithms");
    }
    sim->outcome.domain_depth = sim->ranks[0].layout.domains.depth;
    sim->outcome.algorithm = sim->ranks[0].schedule.algorithm;
    for (bool moved = true; moved && !sim->outcome.fault;) {
        moved = false;
        for (int i = 0; i < sim->size; i++)
            moved |= advance(sim, &sim->ranks[i]);
    }
    for (int i = 0; i < sim->size; i++)
        require(sim, !sim->ranks[i].pending && !sim->ranks[i].schedule.algorithm, "deadlock");
    for (int i = 0; i < sim->size; i++)
        require(sim,
                sim->ranks[i].schedule.defers ||
                    sim->ranks[i].heard == ((rank_set)1 << sim->size) - 1,
                "a rank ends without hearing from all");
    const struct rank *root = &sim->ranks[calls->root];
    if (root->schedule.defers && calls->count &&
        !iccl_shape_extent(calls->kind, ICCL_INPUT, false) && !iccl_call_varies(calls))
        require(sim, root->heard == (rank_set)1 << calls->root,
                "a root that only sends waits to hear from others");
    return sim->outcome;
}

struct sim *sim_create(int size, const int *node_of, const struct iccl_locality *localities)
{
    struct sim *sim = calloc(1, sizeof *sim + size * sizeof(struct rank));
    sim->size = size;
    for (int i = 0; i < size; i++) {
        struct rank *rank = &sim->ranks[i];
        if (iccl_layout_init(&rank->layout, i, size, node_of, localities) != infinicclSuccess ||
            iccl_plan_reserve(&rank->plan, iccl_plan_bound(&rank->layout)) != infinicclSuccess)
            abort();
        rank->plan.layout = &rank->layout;
        rank->plan.scratch = mmap(NULL, ICCL_SCRATCH_BYTES, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        rank->copies = calloc(rank->plan.capacity, sizeof *rank->copies);
    }
    return sim;
}

void sim_destroy(struct sim *sim)
{
    for (int i = 0; i < sim->size; i++) {
        munmap(sim->ranks[i].plan.scratch, ICCL_SCRATCH_BYTES);
        free(sim->ranks[i].copies);
        iccl_plan_release(&sim->ranks[i].plan);
        iccl_layout_release(&sim->ranks[i].layout);
    }
    free(sim);
}
