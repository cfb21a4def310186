/*
 * How srun learns what has become of a step with --iccl-survive=yes. A sender connects to srun's
 * node, sends one line, and waits for srun to hang up:
 *
 *   SECRET TASKS ended TASK HAS_FAILED     from slurmstepd, for each task
 *   SECRET TASKS lost [TASK CAUSE]...      from a rank that has left others out, at its exit
 */
#ifndef ICCL_SETTINGS_OUTCOME_H
#define ICCL_SETTINGS_OUTCOME_H

#include <netdb.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

#define ICCL_OUTCOME_HOST "SLURM_LAUNCH_NODE_IPADDR"
#define ICCL_OUTCOME_PORT "SLURM_ICCL_OUTCOME_PORT"
#define ICCL_OUTCOME_SECRET "SLURM_ICCL_OUTCOME_SECRET"
#define ICCL_OUTCOME_TASKS "SLURM_STEP_NUM_TASKS"
#define ICCL_OUTCOME_TASKS_MAX (1 << 20)
#define ICCL_OUTCOME_SECONDS 2 /* that either side waits for the other */

/* srun's status if some ranks were left out, and all other tasks have exited with 0. */
#define ICCL_EXIT_FEWER_RANKS 86

/* From those variables' values, which may be NULL. `*srun` may become a sockaddr_in. */
static inline bool iccl_outcome_parse_address(const char *host, const char *port,
                                              struct sockaddr_in6 *srun)
{
    const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    struct addrinfo *found;
    if (!host || !port || getaddrinfo(host, port, &numeric, &found) != 0)
        return false;
    memcpy(srun, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

#endif
