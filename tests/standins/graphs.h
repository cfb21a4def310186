/* A graph is the captured work in the order of its calls, which is one of the orders it allows. */
#ifndef ICCL_TESTS_STANDIN_GRAPHS_H
#define ICCL_TESTS_STANDIN_GRAPHS_H

#include "tests/standins/machine.h"

struct graph;

/* With one user; see graph_release. */
struct graph *graph_make(void);
void graph_add(struct graph *graph, struct standin_work work);

#endif
