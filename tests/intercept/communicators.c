/* Every communicator is taken from its first call. */
#include <dirent.h>
#include <pthread.h>

#include "tests/intercept/program.h"

static int open_files(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

void subsets(void)
{
    int files = 0;
    for (int round = 0; round < 4; round++) {
        MPI_Comm part, copy;
        MPI_Comm_split(WORLD, rank == round % size, -rank, &part);
        CHECK(is_routed(part, round % 2));
        MPI_Comm_dup(part, &copy);
        compare_with_mpi(part, round, 16);
        MPI_Comm_free(&part);
        compare_with_mpi(copy, round + 4, 16);
        MPI_Comm_free(&copy);
        files = round == 2 ? open_files() : files;
    }
    CHECK(open_files() <= files + 1);
    compare_with_mpi(MPI_COMM_SELF, 9, 32);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few nonblocking calls */

void constructors(void)
{
    enum { COUNT = 12 };
    MPI_Comm made[COUNT], half, bridge, late;
    MPI_Group group;
    MPI_Request request;
    const int none[8] = {0}, one = 1;
    MPI_Comm_group(WORLD, &group);
    MPI_Comm_dup(WORLD, &made[0]);
    MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &made[1]);
    MPI_Comm_split(WORLD, 0, -rank, &made[2]);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made[3]);
    MPI_Comm_create(WORLD, group, &made[4]);
    MPI_Comm_create_group(WORLD, group, 0, &made[5]);
    MPI_Cart_create(WORLD, 1, &size, &one, false, &made[6]);
    MPI_Cart_sub(made[6], &one, &made[7]);
    MPI_Graph_create(WORLD, size, none, none, false, &made[8]);
    MPI_Dist_graph_create(WORLD, 0, none, none, none, none, MPI_INFO_NULL, false, &made[9]);
    MPI_Dist_graph_create_adjacent(WORLD, 0, none, none, 0, none, none, MPI_INFO_NULL, false,
                                   &made[10]);
    MPI_Comm_split(WORLD, rank == 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0, 7, &bridge);
    MPI_Intercomm_merge(bridge, rank != 0, &made[11]);
    for (int i = 0; i < COUNT; i++) {
        CHECK(is_routed(made[i], false));
        MPI_Comm_free(&made[i]);
    }
    MPI_Comm_idup(WORLD, &late, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(is_routed(late, true) && is_routed(late, false));
    MPI_Comm_free(&late);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&half);
    MPI_Group_free(&group);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

/* They are never freed. */
void many(void)
{
    const char *text = getenv("COMMUNICATORS");
    for (long left = text ? strtol(text, NULL, 10) : 1100; left > 0; left--) {
        MPI_Comm copy;
        MPI_Comm_dup(WORLD, &copy);
        CHECK(is_routed(copy, true));
    }
}

static void *use_own_communicator(void *comm)
{
    CHECK(is_routed(*(MPI_Comm *)comm, true));
    compare_with_mpi(*(MPI_Comm *)comm, 5, 48);
    return NULL;
}

void threads(void)
{
    MPI_Comm comms[2];
    pthread_t other;
    MPI_Comm_dup(WORLD, &comms[0]);
    MPI_Comm_dup(WORLD, &comms[1]);
    CHECK(pthread_create(&other, NULL, use_own_communicator, &comms[1]) == 0);
    use_own_communicator(&comms[0]);
    pthread_join(other, NULL);
    MPI_Comm_free(&comms[0]);
    MPI_Comm_free(&comms[1]);
}
