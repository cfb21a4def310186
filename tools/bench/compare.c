#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/modes.h"
#include "tools/bench/peer.h"
#include "tools/bench/ratios.h"
#include "tools/bench/trial.h"
#include "tools/common/result_file.h"

static _Noreturn void exec_grid(const struct iccl_bench_options *options,
                                const struct iccl_bench_peer *peer, int output)
{
    /* If this program is killed, the launcher ends its ranks. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    /* Launchers read standard input, which may be the rest of the user's script. */
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    char *self = realpath("/proc/self/exe", NULL);
    if (nothing < 0 || !self || dup2(nothing, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0)
        err(EXIT_FAILURE, "cannot prepare the launch");

    char *head[] = {self, "grid", "--json", "--mpi", (char *)peer->spec};
    size_t head_count = sizeof head / sizeof *head, flag_count = 0;
    while (options->grid_flags[flag_count])
        flag_count++;
    char **command = zeroed(head_count + flag_count + 1, sizeof *command);
    memcpy(command, head, sizeof head);
    memcpy(command + head_count, options->grid_flags, flag_count * sizeof *command);
    iccl_peer_exec(peer, options->ranks, command);
}

/* The result is one line. MPI and UCX print warnings on the same stream; those are passed on. */
static json_t *read_result(FILE *stream)
{
    json_t *document = NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stream) > 0) {
        if (!document && *line == '{')
            document = json_loads(line, 0, NULL);
        else
            fputs(line, stderr);
    }
    free(line);
    return document;
}

static json_t *launch(const struct iccl_bench_options *options, const struct iccl_bench_peer *peer)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0)
        exec_grid(options, peer, ends[1]);
    FILE *stream = child > 0 ? fdopen(ends[0], "r") : NULL;
    if (!stream)
        err(EXIT_FAILURE, "cannot start the launcher of %s", peer->spec);
    close(ends[1]);
    json_t *document = read_result(stream);
    fclose(stream);

    int status;
    if (waitpid(child, &status, 0) < 0 || status != 0 || !document)
        errx(EXIT_FAILURE, "the run against %s failed, so there is no comparison", peer->spec);
    json_t *run = json_array_get(json_object_get(document, "runs"), 0);
    if (json_array_size(json_object_get(run, "places")) != (size_t)options->ranks)
        errx(EXIT_FAILURE,
             "the ranks of %s did not form one job; its mpiexec may belong to another MPI",
             peer->spec);
    return document;
}

static void launch_all(const struct iccl_bench_options *options, json_t *runs)
{
    /* A mistake in the last --mpi should not cost the runs before it. */
    struct iccl_bench_peer peers[ICCL_BENCH_PEERS_MAX];
    int count = 0;
    for (; count < options->peer_count; count++)
        peers[count] = iccl_peer_find(options->peers[count]);
    for (; !options->peer_count && iccl_peer_kind(count); count++)
        peers[count] = iccl_peer_find(iccl_peer_kind(count));
    if (!count)
        errx(EXIT_FAILURE, "this build has no MPI to compare with; install the headers of Open MPI "
                           "or MPICH, then configure and build again");

    for (int i = 0; i < count; i++) {
        if (isatty(STDERR_FILENO))
            warnx("measuring against %s (%d of %d)", peers[i].spec, i + 1, count);
        json_t *document = launch(options, &peers[i]);
        iccl_ratios_add(runs, document, peers[i].spec);
        json_decref(document);
    }
}

static void read_all(char *const *files, json_t *runs)
{
    for (; *files; files++) {
        json_error_t error;
        json_t *document = result_file_load(*files, &error);
        if (!document && error.line < 1)
            errx(EXIT_FAILURE, "%s", error.text);
        if (!document)
            errx(EXIT_FAILURE, "%s:%d: %s; give the output of --json unchanged", *files, error.line,
                 error.text);
        iccl_ratios_add(runs, document, *files);
        json_decref(document);
    }
}

int iccl_compare_run(const struct iccl_bench_options *options)
{
    json_t *runs = json_array();
    if (*options->files)
        read_all(options->files, runs);
    else
        launch_all(options, runs);
    iccl_ratios_print(runs, options->json);
    json_decref(runs);
    return EXIT_SUCCESS;
}
