/*
 * Non-blocking and persistent collectives. The program's MPI_Request is a receive from the process
 * itself, whose message we send when the collective has finished. So it is a real request, in any
 * language and beside any others, and MPI's own functions complete it once we have seen it first.
 * Meanwhile libinfiniccl's progress thread moves the data, whatever the program does.
 */
#ifndef ICCL_ROUTE_REQUEST_H
#define ICCL_ROUTE_REQUEST_H

#include "tools/intercept/route/call.h"

/* Takes over a call that has its method. Returns MPI's error code, or ICCL_PASS. */
int iccl_request_make_for(struct iccl_route_entry *entry, const struct iccl_route_call *call);

/* Each does our part of the MPI function, and then returns ICCL_PASS unless it has done all. */
int iccl_route_Start(MPI_Request *handle);
int iccl_route_Startall(int count, MPI_Request *handles);
int iccl_route_Wait(MPI_Request *handle);
int iccl_route_Waitall(int count, MPI_Request *handles);
int iccl_route_Waitany(int count, MPI_Request *handles, int *index, MPI_Status *status);
int iccl_route_Waitsome(int count, MPI_Request *handles, int *ended, int *indices,
                        MPI_Status *statuses);
int iccl_route_Test(MPI_Request *handle);
int iccl_route_Testall(int count, MPI_Request *handles);
int iccl_route_Request_get_status(MPI_Request handle);
int iccl_route_Request_free(MPI_Request *handle);
#define iccl_route_Testany iccl_route_Testall
#define iccl_route_Testsome iccl_route_Testall
#define iccl_route_Request_get_status_all iccl_route_Testall
#define iccl_route_Request_get_status_any iccl_route_Testall
#define iccl_route_Request_get_status_some iccl_route_Testall

#endif
