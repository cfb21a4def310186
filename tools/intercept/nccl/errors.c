#include "tools/intercept/nccl/errors.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "common/settings/task.h"
#include "common/util/log.h"
#include "tools/intercept/nccl/libraries.h"

/* As in NCCL, the process has one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char ours[ICCL_MESSAGE_MAX], theirs_then[ICCL_MESSAGE_MAX];

static const char *ask_nccl(void *comm)
{
    const char *(*ask)(void *) = iccl_nccl.GetLastError.address;
    const char *text = ask ? ask(comm) : NULL;
    return text ? text : "";
}

int iccl_nccl_error_keep(infinicclResult_t failure)
{
    pthread_mutex_lock(&lock);
    snprintf(ours, sizeof ours, "iccl: %.750s", iccl_error_message());
    snprintf(theirs_then, sizeof theirs_then, "%s", ask_nccl(NULL));
    pthread_mutex_unlock(&lock);
    /* NCCL has no such code, and from 2.30 that number is its time-out. */
    return failure == infinicclNotSupported ? infinicclInvalidUsage : (int)failure;
}

int iccl_nccl_error_report(infinicclResult_t failure, const char *function)
{
    char node[NAME_MAX];
    iccl_task_node_name(node, sizeof node);
    iccl_error_record("%s on %s: %s", function, node, iccl_error_message());
    iccl_log(ICCL_LOG_ERROR, "%s", iccl_error_message());
    return iccl_nccl_error_keep(failure);
}

infinicclResult_t iccl_nccl_error_of_ours(infinicclResult_t result)
{
    return result ? iccl_fail(result, "%s", iccl_ours.infinicclGetLastError(NULL)) : result;
}

const char *iccl_nccl_error_last(void *comm)
{
    static _Thread_local char copy[sizeof ours];
    const char *text = ask_nccl(comm);
    pthread_mutex_lock(&lock);
    if (*ours && strncmp(text, theirs_then, sizeof theirs_then - 1) == 0)
        text = memcpy(copy, ours, sizeof copy);
    pthread_mutex_unlock(&lock);
    return text;
}
