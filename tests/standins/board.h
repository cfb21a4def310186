/*
 * Where a communicator's ranks leave each other notes, whatever its kernels do: NCCL's bootstrap
 * network. It lies behind the fabric, in the same memory.
 */
#ifndef ICCL_TESTS_STANDIN_BOARD_H
#define ICCL_TESTS_STANDIN_BOARD_H

#include "tests/standins/fabric.h"

struct board_note {
    int color, key;
    struct ticket ticket;
};

struct board {
    struct board_memory *memory;
    int rank;
    unsigned round;
};

bool board_make(struct ticket ticket);
/* Before the rank joins the fabric, after which the ticket may be gone. */
bool board_open(struct ticket ticket, int rank, struct board *board);
void board_leave(struct board *board);

/* Begins a round. */
void board_write(struct board *board, struct board_note note);
/* Waits for that rank's note of this round. */
struct board_note board_read(const struct board *board, int rank);

#endif
