#include "tools/run/job.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/config/reader.h"
#include "common/settings/settings.h"
#include "tools/common/process.h"

static void warn_of_other_user(const struct iccl_config *config)
{
    const struct passwd *self = getpwuid(getuid());
    for (size_t i = 0; self && i < config->node_count; i++) {
        const struct iccl_pair *user = &config->nodes[i].profile->user;
        if (user->value && strcmp(user->value, self->pw_name) != 0) {
            iccl_source_warn(&config->source, user->line, "the job runs as %s, not as %.60s",
                             self->pw_name, user->value);
            return;
        }
    }
}

void job_read(struct job *job, const char *path, bool warns)
{
    must(iccl_config_read(path, warns ? stderr : NULL, &job->config));
    job->path = *path == '/' ? path : lasting_text("%s/%s", job->here, path);
    warn_of_other_user(&job->config);
}

void job_use_this_machine(struct job *job, int ranks)
{
    const char *text = lasting_text("nodes: [{ip: localhost, slots: %d}]", ranks);
    must(iccl_config_parse("-n", text, strlen(text), NULL, &job->config));
}

int job_ranks(const struct job *job)
{
    int ranks = 0;
    for (size_t i = 0; i < job->config.node_count; i++)
        ranks += job->config.nodes[i].slots;
    return ranks;
}

const char *job_setting(const struct job *job, const char *name)
{
    const struct iccl_pair *setting =
        iccl_pairs_find(&job->config.nodes[0].profile->settings, iccl_setting_find(name)->variable);
    return setting ? setting->value : "";
}

void job_keep_ranks(struct job *job, int ranks)
{
    size_t kept = 0;
    while (ranks > 0) {
        struct iccl_config_node *node = &job->config.nodes[kept++];
        if (node->slots > ranks)
            node->slots = ranks;
        ranks -= node->slots;
    }
    job->config.node_count = kept;
}

void job_step(const struct job *job, const struct word_list *command)
{
    if (job->dry_run) {
        words_print(stdout, command->items);
        return;
    }
    int status = process_run(command->items, NULL);
    if (status)
        errx(status, "the build failed, so nothing was launched");
}

int job_launch(const struct job *job, const struct word_list *command)
{
    if (!job->dry_run)
        process_exec(command->items);
    words_print(stdout, command->items);
    return EXIT_SUCCESS;
}
