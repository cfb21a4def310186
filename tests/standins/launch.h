/* How a stand-in collective library connects and launches, blocking or in a thread. */
#ifndef ICCL_TESTS_STANDIN_LAUNCH_H
#define ICCL_TESTS_STANDIN_LAUNCH_H

#include "tests/standins/kernel.h"

/*
 * Takes over a group's operations, and connects where they are the first of their kind. With
 * `in_thread` it returns PENDING, and each communicator's outcome is that until the launch is done.
 */
enum outcome launch_group(struct operation *operations, int count, bool in_thread);
/* Whether the group would have to wait for other ranks. */
bool launch_connects(const struct operation *operations, int count);

#endif
