#include "tests/standins/graphs.h"

#include <stdatomic.h>
#include <stdlib.h>

struct graph {
    atomic_int users;
    size_t count;
    struct standin_work *nodes;
};

struct graph *graph_make(void)
{
    struct graph *graph = allocate(sizeof *graph);
    graph->users = 1;
    return graph;
}

void graph_add(struct graph *graph, struct standin_work work)
{
    if (!(graph->nodes = reallocarray(graph->nodes, graph->count + 1, sizeof work)))
        die("out of memory");
    graph->nodes[graph->count++] = work;
}

void *graph_instantiate(void *handle)
{
    struct graph *graph = handle;
    if (graph)
        graph->users++;
    return graph;
}

int graph_launch(void *handle, void *stream)
{
    struct graph *graph = handle;
    if (!graph || standin_captures(stream))
        return graph ? CAPTURE_UNSUPPORTED : INVALID_VALUE;
    for (size_t i = 0; i < graph->count; i++) {
        const struct standin_work *node = &graph->nodes[i];
        standin_launch(stream, node->run,
                       node->clone ? node->clone(node->argument) : node->argument);
    }
    return 0;
}

void graph_release(void *handle)
{
    struct graph *graph = handle;
    if (!graph || --graph->users)
        return;
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i].release)
            graph->nodes[i].release(graph->nodes[i].argument);
    free(graph->nodes);
    free(graph);
}
