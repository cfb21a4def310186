#include "spank/request.h"

#include <stdio.h>
#include <stdlib.h>

/*
 * SPANK has no call for this. These are the calls of Slurm's cli_filter plugins, the same in 22.05
 * and 26.05, but no installed header declares them. They are weak, as in cluster.c.
 */
#define UNDECLARED extern __attribute__((weak, visibility("default")))
struct options;
UNDECLARED struct options opt;
UNDECLARED bool slurm_option_set_by_cli(struct options *options, int letter);
UNDECLARED bool slurm_option_isset(struct options *options, const char *name);
UNDECLARED char *slurm_option_get(struct options *options, const char *name);
UNDECLARED int slurm_option_set(struct options *options, const char *name, const char *value,
                                bool early);
UNDECLARED int slurm_process_option(struct options *options, int letter, const char *value,
                                    bool by_variable, bool early);
UNDECLARED bool slurm_option_reset(struct options *options, const char *name);
UNDECLARED void slurm_xfree(void **block);

bool iccl_request_is_open(void)
{
    return &opt && slurm_option_set_by_cli && slurm_option_isset && slurm_option_get &&
           slurm_option_set && slurm_process_option && slurm_option_reset && slurm_xfree;
}

bool iccl_request_has(const char *letters)
{
    while (*letters && !slurm_option_set_by_cli(&opt, *letters))
        letters++;
    return *letters;
}

bool iccl_request_is_set(const char *name)
{
    return slurm_option_isset(&opt, name);
}

int iccl_request_number(const char *name)
{
    void *text = iccl_request_is_set(name) ? slurm_option_get(&opt, name) : NULL;
    int number = text ? (int)strtol(text, NULL, 10) : 0;
    slurm_xfree(&text);
    return number > 0 ? number : 0;
}

infinicclResult_t iccl_request_set(const char *name, const char *value)
{
    if (slurm_option_set(&opt, name, value, false) != 0)
        return iccl_fail(infinicclInvalidArgument, "Slurm refuses the file's --%s=%.100s", name,
                         value ? value : "");
    return infinicclSuccess;
}

infinicclResult_t iccl_request_set_letter(char letter, const char *value)
{
    if (slurm_process_option(&opt, letter, value, false, false) != 0)
        return iccl_fail(infinicclInvalidArgument, "Slurm refuses -%c %.100s", letter, value);
    return infinicclSuccess;
}

infinicclResult_t iccl_request_add(const char *name, const char *value)
{
    char list[256];
    void *before = iccl_request_is_set(name) ? slurm_option_get(&opt, name) : NULL;
    snprintf(list, sizeof list, "%s%s%s", before ? (char *)before : "", before ? "," : "", value);
    slurm_xfree(&before);
    return iccl_request_set(name, list);
}

void iccl_request_unset(const char *name)
{
    slurm_option_reset(&opt, name);
}
