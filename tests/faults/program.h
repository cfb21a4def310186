/* What the ranks of the fault tests share: arguments of the form NAME=VALUE, and giving up. */
#ifndef ICCL_TESTS_FAULTS_PROGRAM_H
#define ICCL_TESTS_FAULTS_PROGRAM_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char **arguments;
static int self; /* the launcher's rank, with which each line of output begins */

static inline void begin_program(char **argv)
{
    const char *rank = getenv("RANK") ? getenv("RANK") : getenv("SLURM_PROCID");
    self = rank ? (int)strtol(rank, NULL, 10) : 0;
    arguments = argv + 1;
    setvbuf(stdout, NULL, _IOLBF, 0);
}

static inline const char *text(const char *name, const char *fallback)
{
    size_t length = strlen(name);
    for (char **it = arguments; *it; it++)
        if (strncmp(*it, name, length) == 0 && (*it)[length] == '=')
            return *it + length + 1;
    return fallback;
}

static inline long number(const char *name, const char *fallback)
{
    return strtol(text(name, fallback), NULL, 10);
}

static inline void require(bool condition, const char *what)
{
    if (condition)
        return;
    printf("%d broken %s\n", self, what);
    exit(3);
}

#endif
