/* What route_ompi.so and route_mpich.so offer: the part of interception that needs mpi.h. */
#ifndef ICCL_INTERCEPT_ROUTER_H
#define ICCL_INTERCEPT_ROUTER_H

#include "tools/intercept/mpi_calls.h"
#include "tools/intercept/shim.h"

#define ICCL_ROUTER "iccl_router"
/* In place of MPI's error code: MPI is to run the call. */
#define ICCL_PASS (-1)

#define ICCL_MOST_WORDS 11 /* of a collective */

enum iccl_mpi_form { ICCL_MPI_BLOCKING, ICCL_MPI_IMMEDIATE, ICCL_MPI_PERSISTENT };

/* How the program has called a collective. */
struct iccl_route_entry {
    enum iccl_mpi_form form;
    bool is_large;      /* counts are MPI_Count, and displacements MPI_Aint */
    iccl_word request;  /* an MPI_Request *, unless it blocks */
    const char *reason; /* set with ICCL_PASS */
};

struct iccl_router {
    bool (*traces)(void);
    /* Right after MPI_Init, and collective over MPI_COMM_WORLD. Returns MPI's error code. */
    int (*start)(bool has_fortran);
    /* Right after a communicator has been made at the address `made`, and collective over it. */
    void (*adopt)(iccl_word parent, iccl_word made);
    size_t (*bytes)(int64_t count, iccl_word type);
    const void *in_place;
    /* With the arguments of the MPI function of that name; a collective has its entry before them.
     */
#define X(name, ...) void *name;
    ICCL_MPI_HOOKS(X)
    ICCL_MPI_COLLECTIVES(X)
#undef X
    /* For an MPI that lacks a function. This one calls the form with int counts in its place. */
    int (*narrow)(const struct iccl_route_entry *entry, const char *pattern,
                  iccl_word words[ICCL_MOST_WORDS], void *function);
#define X(name, ...) void *instead_of_##name;
    ICCL_MPI_NEW_HOOKS(X)
#undef X
};

#endif
