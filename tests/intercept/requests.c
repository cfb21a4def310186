/* What MPI promises of progress, and of non-blocking and persistent collectives. */
#include <unistd.h>

#include "tests/intercept/program.h"

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows few nonblocking calls */

/* Rank 1 reaches each barrier only after work for which rank 0's MPI must move, inside it. */
void progress(void)
{
    int *data = calloc(LONG_COUNT, sizeof *data), sum = 0, one = 1;
    CHECK(data);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Irecv(data, LONG_COUNT, MPI_INT, 1, 0, WORLD, &request);
    if (rank == 1) {
        usleep(50 * 1000);
        data[LONG_COUNT - 1] = 42;
        MPI_Ssend(data, LONG_COUNT, MPI_INT, 0, 0, WORLD);
    }
    MPI_Barrier(WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(rank > 1 || data[LONG_COUNT - 1] == 42);

    PMPI_Iallreduce(IN_PLACE, data, LONG_COUNT, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank == 1)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(sum == size && data[LONG_COUNT - 1] == 84);
    free(data);
}

/* Rank 0 sits in MPI_Recv, in MPI's own code, until rank 1's collectives have ended. */
void background(void)
{
    int *data = calloc(LONG_COUNT, sizeof *data), own = rank + 1, sum;
    CHECK(data);
    data[LONG_COUNT - 1] = own;
    MPI_Request requests[3] = {MPI_REQUEST_NULL};
    MPI_Status statuses[3];
    MPI_Iallreduce(IN_PLACE, data, LONG_COUNT, MPI_INT, MPI_SUM, WORLD, &requests[1]);
    MPI_Iscan(&own, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[2]);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(3, requests, statuses);
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    CHECK(data[LONG_COUNT - 1] == size * (size + 1) / 2 && sum == own * (own + 1) / 2);
    free(data);

    /* Rank 1 enters the barrier only when rank 0 has seen the message beside it. */
    int index = 0;
    if (rank == 1) {
        MPI_Send(NULL, 0, MPI_INT, 0, 1, WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Ibarrier(WORLD, &requests[0]);
    if (rank == 0) {
        MPI_Irecv(NULL, 0, MPI_INT, 1, 1, WORLD, &requests[1]);
        MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        CHECK(index == 1);
        MPI_Send(NULL, 0, MPI_INT, 1, 2, WORLD);
    }
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    CHECK(index == 0);
}

static MPI_Datatype expected_type;

static void add_evens(void *in, void *inout, int *count, MPI_Datatype *type) // NOLINT
{
    CHECK(*type == expected_type && *count == 1);
    for (int i = 0; i < 3; i += 2)
        ((int *)inout)[i] += ((int *)in)[i];
}

static void spoil(void *in, void *inout, int *count, MPI_Datatype *type) // NOLINT
{
    (void)in, (void)inout, (void)count, (void)type;
    CHECK(!"this op is called");
}

/* The communicator, the type and the op may all go first, and others take their handles. */
void freed_early(void)
{
    int data[] = {1, -7, rank};
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    expected_type = type;
    MPI_Op_create(add_evens, true, &op);
    MPI_Iallreduce(IN_PLACE, data, 1, type, op, comm, &request);
    MPI_Comm_free(&comm);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    CHECK(type == MPI_DATATYPE_NULL && op == MPI_OP_NULL);
    MPI_Type_vector(2, 1, 1, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(spoil, true, &op);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(data[0] == size && data[1] == -7 && data[2] == size * (size - 1) / 2);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
}

/* Ranks may start persistent collectives in different orders, with new data each time. */
void any_order(void)
{
    int in[2] = {0}, out[2];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    for (int i = 0; i < 2; i++)
        PERSISTENT_NAME(Allreduce_init)
    (&in[i], &out[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]);
    for (int round = 0; round < 3; round++) {
        in[0] = round;
        in[1] = 100 + round;
        MPI_Start(&requests[rank % 2]);
        CHECK(is_routed(WORLD, true));
        MPI_Start(&requests[!(rank % 2)]);
        MPI_Waitall(2, requests, statuses);
        CHECK(out[0] == size * round && out[1] == size * (100 + round));
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
