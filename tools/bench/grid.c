#include <err.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/macros.h"
#include "common/util/types.h"
#include "tools/bench/modes.h"
#include "tools/bench/ours.h"
#include "tools/bench/peer.h"
#include "tools/bench/places.h"
#include "tools/bench/ratios.h"
#include "tools/bench/timing.h"
#include "tools/bench/trial.h"

enum { OURS, PEER, SIDES };

struct bench_grid {
    const struct iccl_bench_options *options;
    struct iccl_side sides[SIDES];
    struct iccl_buffers buffers; /* both sides use the same pages */
};

static bool is_right(struct iccl_trial trial)
{
    int roots = iccl_collective_has_root(trial.call.id) ? trial.side->ranks : 1;
    for (trial.call.root = 0; trial.call.root < roots; trial.call.root++)
        if (iccl_trial_check(&trial))
            return false;
    return true;
}

/* NULL if a side gave a wrong value. */
static json_t *run_cell(const struct bench_grid *grid, enum iccl_collective_id id, size_t size)
{
    struct iccl_bench_call call = {.id = id, .type = grid->options->type, .op = infinicclSum};
    size_t unit = iccl_type_size(call.type) * iccl_collective_blocks(id, grid->sides[OURS].ranks);
    call.count = iccl_max(size / unit, 1);
    /* MPI_Bcast has one buffer, so ours gets one too. */
    call.in_place = grid->options->in_place || id == ICCL_BENCH_BROADCAST;

    struct iccl_trial trials[SIDES];
    for (int side = 0; side < SIDES; side++)
        trials[side] = iccl_trial_make(&grid->sides[side], call, &grid->buffers);
    const struct iccl_duel duel =
        iccl_timing_duel(trials, grid->options->batches, grid->options->rewrite);
    if (!is_right(trials[OURS]) || !is_right(trials[PEER]))
        return NULL;
    return json_pack("{ss sI sf sf sf}", "collective", iccl_collectives[id].name, "size",
                     (json_int_t)iccl_trial_bytes(&trials[OURS]), "iccl_us", duel.times[OURS],
                     "peer_us", duel.times[PEER], "speedup", duel.ratio);
}

static json_t *run_cells(const struct bench_grid *grid)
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

static void report(const struct bench_grid *grid, json_t *places, json_t *cells)
{
    const struct iccl_bench_options *options = grid->options;
    json_t *runs =
        json_pack("[{ss ss sO ss sb sb si sO}]", "library", grid->sides[OURS].name, "peer",
                  grid->sides[PEER].name, "places", places, "type",
                  iccl_bench_type_name(options->type), "in_place", options->in_place, "rewrite",
                  options->rewrite, "batches", options->batches, "cells", cells);
    if (!runs)
        errx(EXIT_FAILURE, "the results could not be written as JSON");
    iccl_ratios_print(runs, options->json);
    json_decref(runs);
}

int iccl_grid_run(const struct iccl_bench_options *options)
{
    if (options->largest_size / iccl_type_size(options->type) > INT_MAX)
        errx(EXIT_USAGE, "MPI counts at most %d elements; ask for a smaller size", INT_MAX);
    struct bench_grid grid = {.options = options};
    struct iccl_side *mpi = &grid.sides[PEER];
    struct iccl_bench_peer peer = iccl_peer_find(options->peers[0]);
    iccl_peer_open(&peer, mpi, &grid.sides[OURS]);
    if (!options->intercepted)
        iccl_ours_open(&grid.sides[OURS], mpi);
    else if (grid.sides[OURS].run)
        strcpy(grid.sides[OURS].name, "InfiniCCL through MPI");
    else
        errx(EXIT_USAGE,
             "--intercepted needs srun's --iccl-intercept=mpi, or intercept_mpi.so in LD_PRELOAD");
    /* Even the smallest cell has an element for each rank. */
    size_t least = mpi->ranks * iccl_type_size(options->type);
    /* They start at a page, so that no side's copies suffer from where malloc happens to put them.
     */
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    struct iccl_buffers blocks =
        iccl_buffers_make(iccl_max(options->largest_size, least) + page, false);
    grid.buffers = (struct iccl_buffers){blocks.input + -(uintptr_t)blocks.input % page,
                                         blocks.output + -(uintptr_t)blocks.output % page, false};

    json_t *places = iccl_places_gather(mpi), *cells = run_cells(&grid);
    int status = cells ? EXIT_SUCCESS : EXIT_FAILURE;
    if (cells && mpi->rank == 0)
        report(&grid, places, cells);

    json_decref(places);
    json_decref(cells);
    iccl_buffers_free(&blocks);
    mpi->barrier();
    if (!options->intercepted)
        grid.sides[OURS].close();
    mpi->close();
    return status;
}
