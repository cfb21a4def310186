/*
 * Preloaded into Slurm's daemons, it ends a task that asks the resolver or the user database
 * between fork and exec. Such a task hangs if another thread of slurmstepd was asking during the
 * fork.
 */
#include <dlfcn.h>
#include <errno.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(function) (__extension__(__typeof__(&(function))) next(#function))

static pid_t stepd;

__attribute__((constructor)) static void note_process(void)
{
    if (strcmp(program_invocation_short_name, "slurmstepd") == 0)
        stepd = getpid();
}

static void *next(const char *function)
{
    if (stepd && stepd != getpid()) {
        dprintf(STDERR_FILENO, "%s after the fork\n", function);
        _exit(1);
    }
    return dlsym(RTLD_NEXT, function);
}

EXPORTED int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                         struct addrinfo **pai)
{
    return NEXT(getaddrinfo)(name, service, req, pai);
}

EXPORTED struct passwd *getpwuid(uid_t uid)
{
    return NEXT(getpwuid)(uid);
}
