#include "tools/intercept/route/fallback.h"

#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "tools/intercept/route/side.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): arguments come as words */

/* A request's arrays live until MPI gives its handle to another such call, and so is done with it.
 */
struct narrow_arrays {
    MPI_Request handle;
    int values[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *kept; /* for tsearch */

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(MPI_Request));
}

static void keep(struct narrow_arrays *arrays)
{
    pthread_mutex_lock(&lock);
    struct narrow_arrays **node = tsearch(arrays, &kept, compare);
    if (node && *node != arrays) {
        free(*node);
        *node = arrays;
    }
    pthread_mutex_unlock(&lock);
}

static int count_neighbours(MPI_Comm comm, bool incoming)
{
    int topology = MPI_UNDEFINED, rank, degrees[2] = {0}, weighted;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART && PMPI_Cartdim_get(comm, degrees) == MPI_SUCCESS)
        return 2 * degrees[0];
    if (topology == MPI_GRAPH && PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS)
        PMPI_Graph_neighbors_count(comm, rank, &degrees[incoming]);
    if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(comm, &degrees[true], &degrees[false], &weighted);
    return degrees[incoming];
}

/* How many entries of the argument at `index` MPI will read; 0 if it is no array. */
static int length_of(const char *pattern, const iccl_word *words, size_t index)
{
    MPI_Comm comm = (MPI_Comm)words[strlen(pattern) - 1];
    const char kind = pattern[index], *root = strchr(pattern, 'r');
    int inter, rank, size;
    if (!strchr("IOLPS", kind) || !words[index] || !comm || comm == MPI_COMM_NULL ||
        (kind == 'S' && ICCL_IN_PLACE((void *)words[0])))
        return 0;
    if (kind == 'I' || kind == 'O')
        return count_neighbours(comm, kind == 'I');
    PMPI_Comm_test_inter(comm, &inter);
    PMPI_Comm_rank(comm, &rank);
    (inter && kind != 'L' ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &size);
    return !root || (int)words[root - pattern] == (inter ? MPI_ROOT : rank) ? size : 0;
}

static bool fits(MPI_Count value)
{
    return value >= INT_MIN && value <= INT_MAX;
}

int iccl_fallback_narrow(const struct iccl_route_entry *entry, const char *pattern,
                         iccl_word words[ICCL_MOST_WORDS], void *function)
{
    size_t lengths[ICCL_MOST_WORDS], total = 0, count = strlen(pattern);
    for (size_t i = 0; i < count; i++)
        total += lengths[i] = length_of(pattern, words, i);
    struct narrow_arrays *arrays = malloc(sizeof *arrays + total * sizeof(int));
    int error = arrays ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    for (size_t i = 0, used = 0; i < count && !error; used += lengths[i++]) {
        const MPI_Count *large = (const MPI_Count *)words[i];
        bool all_fit = pattern[i] != 'n' || fits((MPI_Count)words[i]);
        for (size_t j = 0; j < lengths[i]; j++) {
            all_fit &= fits(large[j]);
            arrays->values[used + j] = (int)large[j];
        }
        if (lengths[i])
            words[i] = (iccl_word)&arrays->values[used];
        error = all_fit ? MPI_SUCCESS : MPI_ERR_COUNT;
    }
    if (error)
        PMPI_Comm_call_errhandler((MPI_Comm)words[count - 1], error);
    else /* words beyond a function's own do no harm */
        error = ((int (*)(ICCL_PARAMETERS(11)))function)(words[0], words[1], words[2], words[3],
                                                         words[4], words[5], words[6], words[7],
                                                         words[8], words[9], words[10]);
    if (error || !total || entry->form == ICCL_MPI_BLOCKING) {
        free(arrays);
    } else {
        arrays->handle = *(MPI_Request *)entry->request;
        keep(arrays);
    }
    return error;
}

static MPI_Status *status_at(MPI_Status *statuses, int index)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
}
/* NOLINTEND(performance-no-int-to-ptr) */

int iccl_fallback_Request_get_status_all(int count, const MPI_Request *handles, int *done,
                                         MPI_Status *statuses)
{
    int error = MPI_SUCCESS;
    *done = true;
    for (int i = 0; i < count && *done && !error; i++)
        error = PMPI_Request_get_status(handles[i], done, status_at(statuses, i));
    return error;
}

/* Finds up to `most` complete requests. `*ended` is MPI_UNDEFINED if all are null. */
static int find_complete(int count, const MPI_Request *handles, int most, int *ended, int *indices,
                         MPI_Status *statuses)
{
    int error = MPI_SUCCESS, found = 0, done;
    *ended = MPI_UNDEFINED;
    for (int i = 0; i < count && found < most && !error; i++) {
        if (handles[i] == MPI_REQUEST_NULL)
            continue;
        error = PMPI_Request_get_status(handles[i], &done, status_at(statuses, found));
        if (!error && done)
            indices[found++] = i;
        *ended = found;
    }
    return error;
}

int iccl_fallback_Request_get_status_any(int count, const MPI_Request *handles, int *index,
                                         int *done, MPI_Status *status)
{
    int ended;
    *index = MPI_UNDEFINED;
    const int error = find_complete(count, handles, 1, &ended, index, status);
    *done = ended != 0;
    if (ended != MPI_UNDEFINED || status == MPI_STATUS_IGNORE)
        return error;
    status->MPI_ERROR = MPI_SUCCESS; /* a part of the empty status that Open MPI leaves out */
    return PMPI_Request_get_status(MPI_REQUEST_NULL, done, status);
}

int iccl_fallback_Request_get_status_some(int count, const MPI_Request *handles, int *ended,
                                          int *indices, MPI_Status *statuses)
{
    return find_complete(count, handles, count, ended, indices, statuses);
}
