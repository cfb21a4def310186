#include "spank/variables.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "common/util/text.h"

/* NAME:HASH of each default that was set, with commas between. A hash keeps the secret out of it.
 */
#define DEFAULTS "SLURM_ICCL_LENT"
#define DEFAULTS_MAX 2048

static uint64_t hash_value(const char *value)
{
    return iccl_hash(ICCL_HASH_SEED, value, strlen(value));
}

infinicclResult_t iccl_variable_make_secret(char secret[ICCL_SECRET_LENGTH + 1])
{
    unsigned char random[ICCL_SECRET_LENGTH / 2];
    if (getentropy(random, sizeof random))
        return iccl_fail(infinicclSystemError, "cannot make the step's secret: %m");
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(secret + 2 * i, 3, "%02x", random[i]);
    return infinicclSuccess;
}

/* spank_getenv wants a buffer, and a list of nodes has no longest length. */
const char *iccl_variable_get(spank_t spank, const char *name)
{
    char **entry = NULL;
    size_t length = strlen(name);
    if (spank_get_item(spank, S_JOB_ENV, &entry) != ESPANK_SUCCESS)
        return NULL;
    for (; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

infinicclResult_t iccl_variable_set(spank_t spank, const char *name, const char *value)
{
    spank_err_t error = spank_setenv(spank, name, value, 1);
    if (error != ESPANK_SUCCESS)
        return iccl_fail(infinicclSystemError, "cannot set %s: %s", name, spank_strerror(error));
    return infinicclSuccess;
}

infinicclResult_t iccl_variable_set_default(spank_t spank, const char *name, const char *value)
{
    static char defaults[DEFAULTS_MAX]; /* each task is a process of its own by now */
    const char *own = iccl_variable_get(spank, name);
    if (own && *own)
        return infinicclSuccess;
    iccl_text_append(defaults, sizeof defaults, "%s%s:%" PRIx64, *defaults ? "," : "", name,
                     hash_value(value));
    ICCL_TRY(iccl_variable_set(spank, name, value));
    return iccl_variable_set(spank, DEFAULTS, defaults);
}

void iccl_variables_unset_defaults(void)
{
    const char *note = getenv(DEFAULTS);
    if (!note)
        return;
    char defaults[DEFAULTS_MAX];
    snprintf(defaults, sizeof defaults, "%s", note);
    for (char *rest = defaults; rest;) {
        char *hash = strsep(&rest, ",");
        const char *name = strsep(&hash, ":");
        const char *value = getenv(name);
        if (hash && value && strtoull(hash, NULL, 16) == hash_value(value))
            unsetenv(name);
    }
    unsetenv(DEFAULTS);
}
