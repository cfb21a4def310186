#include <err.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "lib/util/macros.h"
#include "lib/util/types.h"
#include "tools/bench/modes.h"
#include "tools/bench/ours.h"
#include "tools/bench/peer.h"
#include "tools/bench/places.h"
#include "tools/bench/ratios.h"
#include "tools/bench/trial.h"

/* Long enough that the skew after a barrier does not count. */
#define BATCH_MICROSECONDS 15000.0

enum { OURS, PEER, SIDES };

struct grid {
    const struct iccl_bench_options *options;
    struct iccl_side sides[SIDES];
    struct iccl_buffers buffers; /* both sides use the same pages */
};

/* Calls in a batch. This also warms the side up. All ranks see the same times, and so agree. */
static int calibrate(const struct iccl_trial *trial)
{
    /* Every rank is the root equally often. */
    size_t unit = iccl_collective_has_root(trial->call.id) ? (size_t)trial->side->ranks : 2;
    for (int calls = (int)unit;; calls *= 4) {
        double time = iccl_trial_time(trial, 1, calls, true);
        if (time * calls >= BATCH_MICROSECONDS / 4)
            return (int)iccl_round_up((size_t)ceil(BATCH_MICROSECONDS / time), unit);
    }
}

static bool is_right(struct iccl_trial trial)
{
    int roots = iccl_collective_has_root(trial.call.id) ? trial.side->ranks : 1;
    for (trial.call.root = 0; trial.call.root < roots; trial.call.root++)
        if (iccl_trial_check(&trial))
            return false;
    return true;
}

static void time_sides(const struct iccl_trial trials[SIDES], int batches, double medians[SIDES])
{
    int calls[SIDES];
    double *times[SIDES];
    iccl_trial_load(&trials[OURS]);
    for (int side = 0; side < SIDES; side++) {
        calls[side] = calibrate(&trials[side]);
        times[side] = iccl_bench_calloc(batches, sizeof(double));
    }
    for (int batch = 0; batch < batches; batch++) {
        for (int turn = 0; turn < SIDES; turn++) {
            /* The sides take turns to go first, and each wins the caches back before its batch. */
            int side = (batch + turn) % SIDES;
            times[side][batch] = iccl_trial_time(&trials[side], calls[side] / 8, calls[side], true);
        }
    }
    for (int side = 0; side < SIDES; side++) {
        medians[side] = iccl_bench_median(times[side], batches);
        free(times[side]);
    }
}

/* NULL if a side gave a wrong value. */
static json_t *run_cell(const struct grid *grid, enum iccl_collective_id id, size_t size)
{
    struct iccl_bench_call call = {.id = id, .type = grid->options->type, .op = infinicclSum};
    size_t unit = iccl_type_size(call.type) * iccl_collective_blocks(id, grid->sides[OURS].ranks);
    call.count = iccl_max(size / unit, 1);
    /* MPI_Bcast has one buffer, so ours gets one too. */
    call.in_place = grid->options->in_place || id == ICCL_BENCH_BROADCAST;

    struct iccl_trial trials[SIDES];
    for (int side = 0; side < SIDES; side++)
        trials[side] = iccl_trial_make(&grid->sides[side], call, &grid->buffers);
    double times[SIDES];
    time_sides(trials, grid->options->batches, times);
    if (!is_right(trials[OURS]) || !is_right(trials[PEER]))
        return NULL;
    return json_pack("{ss sI sf sf}", "collective", iccl_collectives[id].name, "size",
                     (json_int_t)iccl_trial_bytes(&trials[OURS]), "iccl_us", times[OURS], "peer_us",
                     times[PEER]);
}

static json_t *run_cells(const struct grid *grid)
{
    json_t *cells = json_array();
    for (int id = 0; id < ICCL_BENCH_GRID_COLLECTIVES; id++) {
        if (!(grid->options->collectives & 1u << id))
            continue;
        for (size_t i = 0; i < grid->options->size_count; i++) {
            if (json_array_append_new(cells, run_cell(grid, id, grid->options->sizes[i])) != 0) {
                json_decref(cells);
                return NULL;
            }
        }
    }
    return cells;
}

static void report(const struct grid *grid, json_t *places, json_t *cells)
{
    const struct iccl_bench_options *options = grid->options;
    json_t *runs = json_pack("[{ss ss sO ss sb si sO}]", "library", grid->sides[OURS].name, "peer",
                             grid->sides[PEER].name, "places", places, "type",
                             iccl_bench_type_names[options->type], "in_place", options->in_place,
                             "batches", options->batches, "cells", cells);
    if (!runs)
        errx(EXIT_FAILURE, "the results could not be written as JSON");
    iccl_ratios_print(runs, options->json);
    json_decref(runs);
}

int iccl_grid_run(const struct iccl_bench_options *options)
{
    if (options->largest_size / iccl_type_size(options->type) > INT_MAX)
        errx(ICCL_EXIT_USAGE, "MPI counts at most %d elements; ask for a smaller size", INT_MAX);
    struct grid grid = {.options = options};
    struct iccl_side *mpi = &grid.sides[PEER];
    struct iccl_peer peer = iccl_peer_find(options->peers[0]);
    iccl_peer_open(&peer, mpi);
    iccl_ours_open(&grid.sides[OURS], mpi);
    /* Even the smallest cell has an element for each rank. */
    size_t least = mpi->ranks * iccl_type_size(options->type);
    grid.buffers = iccl_buffers_make(iccl_max(options->largest_size, least), false);

    json_t *places = iccl_places_gather(mpi), *cells = run_cells(&grid);
    int status = cells ? EXIT_SUCCESS : EXIT_FAILURE;
    if (cells && mpi->rank == 0)
        report(&grid, places, cells);

    json_decref(places);
    json_decref(cells);
    iccl_buffers_free(&grid.buffers);
    mpi->barrier();
    grid.sides[OURS].close();
    mpi->close();
    return status;
}
