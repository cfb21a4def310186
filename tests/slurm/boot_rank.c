/*
 * One rank of a launched job, on the bootstrap alone.
 *
 *   boot_rank [WORD...]   does each in turn: open, rounds, fork, mpi-init, mpi-use, mpi-finalize,
 *                         stall=RANK, exit=RANK
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WITH_MPI
#include <mpi.h>
#endif

#include "common/util/text.h"
#include "tests/unit/rounds.h"

static struct iccl_settings settings;
static struct iccl_boot *boot;

static infinicclResult_t open_job(void)
{
    ICCL_TRY(iccl_boot_open_pmix(&settings, &boot));
    if (!boot)
        ICCL_TRY(iccl_boot_open_environment(&settings, &boot));
    if (!boot)
        ICCL_TRY(iccl_boot_open_alone(&settings, &boot));
    printf("%s: rank %d of %d, local %d on %s\n", boot->method, boot->rank, boot->size,
           boot->local_rank, boot->node);
    fflush(stdout);
    return infinicclSuccess;
}

/* The child runs the exit handlers, which must leave the parent's connection alone. */
static infinicclResult_t fork_and_exit(void)
{
    pid_t child = fork();
    if (child == 0)
        exit(run_rounds(boot, 1, settings.timeout) == infinicclInvalidUsage ? 0 : 1);
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
        return iccl_fail(infinicclInternalError, "the child was not refused");
    return infinicclSuccess;
}

static infinicclResult_t call_mpi(const char *word)
{
#ifdef WITH_MPI
    int one = 1, sum = 0;
    if (strcmp(word, "mpi-init") == 0 && MPI_Init(NULL, NULL) == MPI_SUCCESS)
        return infinicclSuccess;
    if (strcmp(word, "mpi-finalize") == 0 && MPI_Finalize() == MPI_SUCCESS)
        return infinicclSuccess;
    if (strcmp(word, "mpi-use") == 0 && boot &&
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD) == MPI_SUCCESS &&
        sum == boot->size)
        return infinicclSuccess;
#endif
    return iccl_fail(infinicclInternalError, "cannot do %s", word);
}

static bool names_me(const char *word)
{
    int rank;
    return iccl_text_to_int(strchr(word, '=') + 1, 0, boot->size, &rank) && rank == boot->rank;
}

static infinicclResult_t perform(const char *word)
{
    if (strcmp(word, "open") == 0)
        return open_job();
    if (!boot || strncmp(word, "mpi-", 4) == 0)
        return call_mpi(word);
    if (strcmp(word, "rounds") == 0) {
        infinicclResult_t result = run_rounds(boot, 6, settings.timeout);
        iccl_boot_release(boot);
        return result;
    }
    if (strcmp(word, "fork") == 0)
        return fork_and_exit();
    bool stall = strncmp(word, "stall=", 6) == 0;
    if (!stall && strncmp(word, "exit=", 5) != 0)
        return iccl_fail(infinicclInvalidArgument, "unknown word %s", word);
    if (!names_me(word))
        return infinicclSuccess;
    if (stall)
        iccl_sleep(settings.timeout + ICCL_BOOT_INQUIRY + ICCL_SECOND);
    exit(0);
}

int main(int argc, char **argv)
{
    infinicclResult_t result = iccl_settings_load(&settings);
    for (int i = 1; result == infinicclSuccess && i < argc; i++)
        result = perform(argv[i]);
    if (result != infinicclSuccess)
        printf("error %d: %s\n", result, iccl_error_message());
    if (boot)
        boot->close(boot);
    return result;
}
