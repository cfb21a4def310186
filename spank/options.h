/*
 * The --iccl options, one for each row of the settings table, and the site's defaults for them.
 * An `index` is a row of that table; the bare --iccl comes after the last.
 */
#ifndef ICCL_SPANK_OPTIONS_H
#define ICCL_SPANK_OPTIONS_H

#include <slurm/spank.h>
#include <stdbool.h>

#include "common/settings/settings.h"

infinicclResult_t iccl_options_register(spank_t spank, spank_opt_cb_f callback);

/* Keeps a bounded copy without looking into it, so root may call it. The last value stays. */
infinicclResult_t iccl_options_take(size_t index, const char *value);

/* Takes what sbatch left for the sruns of its script, unless the option has come already. */
infinicclResult_t iccl_options_take_inherited(spank_t spank);

/* Fails if the option was given with a bad value. */
infinicclResult_t iccl_options_check(size_t index);

bool iccl_options_given(void);

/* NULL if the option was not given. */
const char *iccl_options_value(size_t index);

/* `argv` holds the plugin's arguments in plugstack.conf, each NAME=VALUE. */
infinicclResult_t iccl_options_check_site(int argc, char **argv);
const char *iccl_options_site_value(size_t index, int argc, char **argv);

/* Call first. Takes a CRLF's rest, and quotes around a value, out of the plugstack arguments, and
 * keeps them. */
void iccl_options_tidy_site(int argc, char **argv);

/* In a client: a setting of cluster.yaml's. */
infinicclResult_t iccl_options_take_from_file(const char *name, const char *value);
/* In a client: what the tasks will get, by the options so far. A bad value changes nothing. */
void iccl_options_read(const char *name, struct iccl_settings *settings);

#endif
