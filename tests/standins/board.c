#include "tests/standins/board.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROUNDS = 64, BOARD_BYTES = 64 * 1024 };

struct board_memory {
    struct {
        atomic_uint round;
        struct board_note note;
    } places[ROUNDS][MOST_RANKS];
};
_Static_assert(sizeof(struct board_memory) <= BOARD_BYTES, "and that is whole pages");

bool board_make(struct ticket ticket)
{
    const off_t bytes = lseek(ticket.descriptor, 0, SEEK_END);
    return ftruncate(ticket.descriptor, (bytes / BOARD_BYTES + 2) * BOARD_BYTES) == 0;
}

bool board_open(struct ticket ticket, int rank, struct board *board)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket.pid, ticket.descriptor);
    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    *board = (struct board){mmap(NULL, BOARD_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor,
                                 lseek(descriptor, -BOARD_BYTES, SEEK_END)),
                            rank, 0};
    close(descriptor);
    return board->memory != MAP_FAILED;
}

void board_leave(struct board *board)
{
    munmap(board->memory, BOARD_BYTES);
}

void board_write(struct board *board, struct board_note note)
{
    const unsigned round = ++board->round;
    board->memory->places[round % ROUNDS][board->rank].note = note;
    board->memory->places[round % ROUNDS][board->rank].round = round;
}

struct board_note board_read(const struct board *board, int rank)
{
    while (board->memory->places[board->round % ROUNDS][rank].round != board->round)
        usleep(200);
    return board->memory->places[board->round % ROUNDS][rank].note;
}
