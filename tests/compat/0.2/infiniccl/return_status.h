/* The result of every InfiniCCL call. infinicclGetLastError gives the cause and the remedy. */
#ifndef INFINICCL_RETURN_STATUS_H
#define INFINICCL_RETURN_STATUS_H

typedef enum {
    infinicclSuccess = 0,
    infinicclUnhandledError = 1,  /* a device runtime or another library failed */
    infinicclSystemError = 2,     /* the operating system or the network refused something */
    infinicclInternalError = 3,   /* a fault in this library */
    infinicclInvalidArgument = 4, /* nothing was done; the communicator is still usable */
    infinicclInvalidUsage = 5,    /* calls out of order, or ranks that disagree */
    infinicclRemoteError = 6,     /* another rank failed, died or never arrived */
    infinicclInProgress = 7,
    infinicclNotSupported = 8,
    infinicclNumResults = 9
} infinicclResult_t;

#endif
