#include "tests/simulator/model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends/native/shm/ring.h"

const struct model_machine model_cluster = {.memory = {0.2, 0.05, 1 / 10e3},
                                            .network = {1.2, 0.2, 1 / 25e3},
                                            .link = {0, 0.01, 1 / 25e3},
                                            .copy = 1 / 10e3};

#define STEP_TIME 0.01 /* planning and starting one step */
#define IN_FULL 1024   /* up to so many ranks, all are followed */

enum { OUT, IN, WAYS };

struct traffic {
    size_t messages[WAYS], bytes[WAYS];
};

struct rank {
    struct iccl_layout layout;
    struct iccl_schedule schedule;
    struct traffic traffic;
    bool *connected; /* by rank */
};

/* Beyond IN_FULL ranks, a few nodes stand for all: one at each depth of any tree. */
struct model {
    int size, nodes, per_node, followed;
    struct iccl_plan plan;
    struct traffic *links; /* by followed node */
    struct rank *ranks;
    const struct iccl_locality *localities;
    /* For the first node: by depth, and by the first rank of each domain. */
    struct crossing {
        size_t bytes, lines;
    } (*crossings)[ICCL_LOCALITY_DEPTH];
};

struct wave {
    double busiest, all, latency;
};

static double path_time(const struct model_path *path, size_t messages, size_t bytes)
{
    return (double)messages * path->message + (double)bytes * path->byte;
}

static void count(struct traffic *traffic, int way, size_t bytes)
{
    traffic->messages[way]++;
    traffic->bytes[way] += bytes;
}

static bool share_domain(const struct iccl_locality *localities, int a, int b, int depth)
{
    return memcmp(&localities[a], &localities[b], (depth + 1) * sizeof *localities->domains) == 0;
}

static int first_in_domain(const struct iccl_locality *localities, int rank, int depth)
{
    int first = 0;
    while (!share_domain(localities, first, rank, depth))
        first++;
    return first;
}

/* As a ring lays a message out: in its cell, or in slots with a line for each one's header. */
static size_t lines_of(size_t bytes)
{
    const size_t header = ICCL_CELL_BYTES - ICCL_INLINE_BYTES;
    return bytes <= ICCL_INLINE_BYTES
               ? iccl_divide_up(header + bytes, 64)
               : iccl_divide_up(bytes, 64) + iccl_divide_up(bytes, ICCL_PIECE_BYTES);
}

/* For a message that a rank of the first node receives from another. */
static void count_crossings(struct model *model, int rank, const struct iccl_port *port,
                            size_t bytes)
{
    if (port->lane >= ICCL_LANE_NODE_BCAST &&
        rank != first_in_domain(model->localities, rank, ICCL_LOCALITY_DEPTH - 1))
        return;
    for (int depth = 0; depth < ICCL_LOCALITY_DEPTH; depth++) {
        struct crossing *crossing =
            &model->crossings[first_in_domain(model->localities, rank, depth)][depth];
        if (!share_domain(model->localities, rank, port->peer, depth)) {
            crossing->bytes += bytes;
            crossing->lines += lines_of(bytes);
        }
    }
}

/* Plans a rank's next wave, and returns the time that its CPU spends on it. */
static double work(struct model *model, const struct model_machine *machine, struct rank *rank,
                   struct traffic *link, struct wave *wave)
{
    struct iccl_plan *plan = &model->plan;
    plan->layout = &rank->layout;
    iccl_schedule_next(&rank->schedule, plan);
    double time = plan->step_count * STEP_TIME;
    for (const struct iccl_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        size_t bytes = step->count * (step->action == ICCL_STEP_REDUCE ? sizeof(float) : 1);
        int way = step->action == ICCL_STEP_SEND ? OUT : IN;
        if (step->action == ICCL_STEP_COPY || step->action == ICCL_STEP_REDUCE)
            time += (double)bytes * machine->copy;
        for (const struct iccl_port *port = step->ports; port < step->ports + step->port_count;
             port++) {
            if (port->peer < 0)
                continue;
            bool remote = rank->layout.node_of[port->peer] != rank->layout.node;
            const struct model_path *path = remote ? &machine->network : &machine->memory;
            time += path_time(path, 1, bytes);
            wave->latency = fmax(wave->latency, path->latency);
            count(&rank->traffic, way, bytes);
            rank->connected[port->peer] = remote;
            if (remote)
                count(link, way, bytes);
            else if (model->localities && !rank->layout.node && way == IN)
                count_crossings(model, rank->layout.rank, port, bytes);
        }
    }
    return time;
}

/* Runs one wave on the ranks that are still in `algorithm`. Returns whether there were any. */
static bool run_wave(struct model *model, const struct model_machine *machine,
                     iccl_algorithm *algorithm, struct model_cost *cost)
{
    struct wave wave = {0};
    bool any = false;
    for (int node = 0; node < model->followed; node++) {
        struct traffic link = {0};
        for (int i = 0; i < model->per_node; i++) {
            struct rank *rank = &model->ranks[node * model->per_node + i];
            if (rank->schedule.algorithm != algorithm)
                continue;
            double time = work(model, machine, rank, &link, &wave);
            wave.busiest = fmax(wave.busiest, time);
            wave.all += time;
            any = true;
        }
        for (int way = 0; way < WAYS; way++) {
            wave.busiest =
                fmax(wave.busiest, path_time(&machine->link, link.messages[way], link.bytes[way]));
            model->links[node].bytes[way] += link.bytes[way];
        }
    }
    cost->time += wave.latency + fmax(wave.busiest, machine->cores ? wave.all / machine->cores : 0);
    cost->rounds += wave.latency > 0;
    return any;
}

static size_t larger(size_t so_far, const size_t ways[WAYS])
{
    return iccl_max(so_far, iccl_max(ways[OUT], ways[IN]));
}

struct model_cost model_run(struct model *model, const struct model_machine *machine,
                            const struct iccl_tuning *tuning, enum iccl_kind kind, size_t bytes)
{
    /* Planning touches no buffer, so any addresses that lie far apart will do. */
    const size_t apart = (size_t)1 << 40;
    char *base = model->plan.scratch = (char *)apart;
    struct iccl_call call = {kind, infinicclFloat32, infinicclSum, .send = base + apart,
                             .recv = base + 2 * apart};
    call.count = bytes / sizeof(float) / (kind >= ICCL_REDUCE_SCATTER ? model->size : 1);
    model->plan.call = &call;
    memset(model->links, 0, model->followed * sizeof *model->links);
    memset(model->crossings, 0, model->per_node * sizeof *model->crossings);
    struct rank *end = model->ranks + (size_t)model->followed * model->per_node;
    for (struct rank *rank = model->ranks; rank < end; rank++) {
        model->plan.layout = &rank->layout;
        rank->traffic = (struct traffic){0};
        rank->schedule.tuning = tuning;
        memset(rank->connected, 0, model->size);
        iccl_schedule_begin(&rank->schedule, &model->plan);
    }

    struct model_cost cost = {.algorithm = model->ranks->schedule.algorithm};
    for (iccl_algorithm *algorithm; (algorithm = model->ranks->schedule.algorithm);)
        while (run_wave(model, machine, algorithm, &cost))
            continue;
    model->plan.call = NULL;

    for (int node = 0; node < model->followed; node++)
        cost.node_bytes = larger(cost.node_bytes, model->links[node].bytes);
    for (int rank = 0; rank < model->per_node; rank++) {
        for (int depth = 0; depth < ICCL_LOCALITY_DEPTH; depth++) {
            cost.bytes_in[depth] =
                iccl_max(cost.bytes_in[depth], model->crossings[rank][depth].bytes);
            cost.lines_in[depth] =
                iccl_max(cost.lines_in[depth], model->crossings[rank][depth].lines);
        }
    }
    for (const struct rank *rank = model->ranks; rank < end; rank++) {
        size_t connections = 0;
        for (int peer = 0; peer < model->size; peer++)
            connections += rank->connected[peer];
        cost.connections = iccl_max(cost.connections, connections);
        cost.messages = larger(cost.messages, rank->traffic.messages);
        cost.rank_bytes = larger(cost.rank_bytes, rank->traffic.bytes);
    }
    return cost;
}

double model_best(struct model *model, const struct model_machine *machine, enum iccl_kind kind,
                  size_t bytes)
{
    double best = model_run(model, machine, &iccl_default_tuning, kind, bytes).time;
    for (size_t i = 0; i < (size_t)2 * ICCL_THRESHOLDS; i++) {
        const struct iccl_threshold *threshold = &iccl_thresholds[i / 2];
        struct iccl_tuning tuning = iccl_default_tuning;
        size_t *value = iccl_threshold_in(threshold, &tuning);
        if (value == &tuning.shard || value == &tuning.wave)
            continue; /* these only cut a pipeline finer */
        *value = i % 2 ? threshold->most : threshold->least;
        best = fmin(best, model_run(model, machine, &tuning, kind, bytes).time);
    }
    return best;
}

double model_least_bytes(enum iccl_kind kind, size_t bytes, int parts, int ranks_each)
{
    double others = (double)bytes * (parts - 1) / parts;
    switch (kind) {
    case ICCL_ALL_REDUCE:
        return 2 * others;
    case ICCL_REDUCE:
    case ICCL_BROADCAST:
        return parts > 1 ? (double)bytes : 0;
    case ICCL_ALL_TO_ALL:
        return ranks_each * others;
    default:
        return others;
    }
}

int model_count_domains(const struct iccl_locality *localities, int ranks, int depth)
{
    int count = 0;
    for (int rank = 0; rank < ranks; rank++)
        count += first_in_domain(localities, rank, depth) == rank;
    return count;
}

static void *checked(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

struct model *model_create(int nodes, int per_node, const struct iccl_locality *localities)
{
    struct model *model = checked(calloc(1, sizeof *model));
    *model = (struct model){
        .size = nodes * per_node, .nodes = nodes, .per_node = per_node, .localities = localities};
    model->crossings = checked(calloc(per_node, sizeof *model->crossings));
    int *node_of = checked(calloc(model->size, sizeof *node_of));
    struct iccl_locality *all = localities ? checked(calloc(model->size, sizeof *all)) : NULL;
    for (int rank = 0; rank < model->size; rank++) {
        node_of[rank] = rank / per_node;
        if (all)
            all[rank] = localities[rank % per_node];
    }
    model->links = checked(calloc(nodes, sizeof *model->links));
    model->ranks = checked(calloc(model->size, sizeof *model->ranks));
    for (int node = 0; node < nodes; node++) {
        if (model->size > IN_FULL && node & (node - 1) && node < nodes - 1)
            continue;
        for (int i = 0; i < per_node; i++) {
            struct rank *rank = &model->ranks[model->followed * per_node + i];
            rank->connected = checked(malloc(model->size));
            if (iccl_layout_init(&rank->layout, node * per_node + i, model->size, node_of, all))
                abort();
        }
        model->followed++;
    }
    if (iccl_plan_reserve(&model->plan, iccl_plan_bound(&model->ranks->layout)))
        abort();
    free(all);
    free(node_of);
    return model;
}

void model_destroy(struct model *model)
{
    for (int i = 0; i < model->followed * model->per_node; i++) {
        iccl_layout_release(&model->ranks[i].layout);
        free(model->ranks[i].connected);
    }
    iccl_plan_release(&model->plan);
    free(model->ranks);
    free(model->links);
    free(model->crossings);
    free(model);
}
