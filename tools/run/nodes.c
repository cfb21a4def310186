/* Which machines the file means. scontrol is asked, as libslurm would tie us to one release. */
#include <ctype.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/config/hosts.h"
#include "common/util/text.h"
#include "tools/common/process.h"
#include "tools/run/job.h"

enum { NAME, HOST_NAME, ADDRESS, SPELLINGS };

struct machine {
    const char *spelling[SPELLINGS];
    const char *version;
    int cpus;
    const struct iccl_config_node *listed;
};

struct machines {
    struct machine *items;
    size_t count;
};

static const char *field(const char *line, const char *key)
{
    const char *at = strstr(line, key);
    at = at ? at + strlen(key) : "";
    return lasting_text("%.*s", (int)strcspn(at, " "), at);
}

static struct machines parse_machines(char *listing)
{
    size_t lines = 1;
    for (const char *at = listing; (at = strchr(at, '\n')); at++)
        lines++;
    struct machines machines = {lasting_block(lines * sizeof *machines.items), 0};
    while (listing) {
        const char *line = strsep(&listing, "\n");
        if (strncmp(line, "NodeName=", strlen("NodeName=")) != 0)
            continue;
        struct machine *machine = &machines.items[machines.count++];
        machine->spelling[NAME] = field(line, "NodeName=");
        machine->spelling[HOST_NAME] = field(line, " NodeHostName=");
        machine->spelling[ADDRESS] = field(line, " NodeAddr=");
        machine->version = field(line, " Version=");
        if (!iccl_text_to_int(field(line, " CPUEfctv="), 1, INT_MAX, &machine->cpus))
            iccl_text_to_int(field(line, " CPUTot="), 1, INT_MAX, &machine->cpus);
    }
    return machines;
}

static bool names_loopback(const char *host)
{
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 ||
           strcmp(host, "::1") == 0;
}

const char *nodes_own_name(void)
{
    char *name = lasting_block(HOST_NAME_MAX + 1);
    gethostname(name, HOST_NAME_MAX);
    return name;
}

static void add_spelling(struct word_list *words, const struct sockaddr *address, int flags)
{
    char name[NI_MAXHOST];
    socklen_t bytes =
        address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    if (getnameinfo(address, bytes, name, sizeof name, NULL, 0, flags) == 0)
        words_add(words, "%s", name);
}

/* The host's addresses, or with NI_NAMEREQD their names. */
static void add_resolved(struct word_list *words, const char *host, int flags)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *list;
    if (getaddrinfo(host, NULL, &hints, &list) != 0)
        return;
    for (const struct addrinfo *entry = list; entry; entry = entry->ai_next)
        add_spelling(words, entry->ai_addr, flags);
    freeaddrinfo(list);
}

bool nodes_is_local(const char *host)
{
    if (names_loopback(host) || strcasecmp(host, nodes_own_name()) == 0)
        return true;
    struct word_list theirs = {0}, ours = {0};
    struct ifaddrs *list;
    if (getifaddrs(&list) != 0)
        err(EXIT_FAILURE, "cannot list this machine's addresses");
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
        if (entry->ifa_addr)
            add_spelling(&ours, entry->ifa_addr, NI_NUMERICHOST);
    freeifaddrs(list);
    add_resolved(&theirs, host, NI_NUMERICHOST);
    for (size_t i = 0; i < theirs.count; i++)
        if (words_have(&ours, theirs.items[i]))
            return true;
    return false;
}

static struct machine *find(const struct job *job, const struct iccl_config_node *node,
                            struct machines machines, const char *word)
{
    struct machine *found = NULL;
    for (int kind = 0; !found && kind < SPELLINGS; kind++) {
        for (size_t i = 0; i < machines.count; i++) {
            if (strcasecmp(word, machines.items[i].spelling[kind]) != 0)
                continue;
            if (found)
                must(iccl_source_fail(&job->config.source, node->line,
                                      "'%s' could be %s or %s; use Slurm's name for the node",
                                      node->host, found->spelling[NAME],
                                      machines.items[i].spelling[NAME]));
            found = &machines.items[i];
        }
    }
    return found;
}

/* The name service is asked only about a word that Slurm does not know. */
static struct machine *identify(const struct job *job, const struct iccl_config_node *node,
                                struct machines machines)
{
    const char *host = node->host, *submitter = getenv("SLURM_SUBMIT_HOST");
    if (names_loopback(host))
        host = submitter ? submitter : nodes_own_name();
    struct machine *found = find(job, node, machines, host);
    if (found)
        return found;
    struct word_list others = {0};
    words_add(&others, "%s", host);
    add_resolved(&others, host, NI_NAMEREQD);
    for (size_t i = 0, names = others.count; i < names; i++)
        if (others.items[i][strspn(others.items[i], "0123456789.")])
            words_add(&others, "%.*s", (int)strcspn(others.items[i], "."), others.items[i]);
    add_resolved(&others, host, NI_NUMERICHOST);
    words_add(&others, "%s", node->host);
    for (size_t i = 0; !found && i < others.count; i++)
        found = find(job, node, machines, others.items[i]);
    if (found)
        return found;

    struct iccl_nearest nearest = {.word = host};
    for (size_t i = 0; i < machines.count; i++)
        for (int kind = 0; kind < SPELLINGS; kind++)
            if (*machines.items[i].spelling[kind])
                iccl_nearest_offer(&nearest, machines.items[i].spelling[kind]);
    bool named = host == node->host;
    errx(EXIT_FAILURE, "%s:%d: Slurm has no node '%s'%s; the nearest is '%s'%s",
         job->config.source.path, node->line, host, named ? "" : ", the submitting host",
         nearest.best, named ? "" : ". icclrun --launcher none runs here, outside Slurm");
}

int nodes_cpus_per_task(const struct iccl_profile *profile)
{
    const struct iccl_pair *option = iccl_pairs_find(&profile->slurm, "cpus-per-task");
    int cpus = 1;
    iccl_text_to_int(option ? option->value : NULL, 1, UINT16_MAX, &cpus);
    return cpus;
}

static infinicclResult_t check_node(const struct job *job, const struct iccl_config_node *node,
                                    const struct machine *machine)
{
    const struct iccl_pair *overcommit = iccl_pairs_find(&node->profile->slurm, "overcommit");
    int each = nodes_cpus_per_task(node->profile);
    if (machine->listed)
        return iccl_source_fail(&job->config.source, node->line,
                                "'%s' is node %s, which is already on line %d; list it once, with "
                                "all its slots",
                                node->host, machine->spelling[NAME], machine->listed->line);
    if (node->slots * each > machine->cpus && !(overcommit && overcommit->value))
        return iccl_source_fail(&job->config.source, node->line,
                                "%d slots need %d CPUs, and %s has %d; use 'slots: %d', or "
                                "'overcommit: yes' under slurm:",
                                node->slots, node->slots * each, machine->spelling[NAME],
                                machine->cpus, (int)iccl_max((size_t)(machine->cpus / each), 1));
    return infinicclSuccess;
}

bool nodes_match(struct job *job, const char **why_not)
{
    char *listing;
    int status =
        process_run((char *[]){"scontrol", "--all", "--oneliner", "show", "nodes", NULL}, &listing);
    struct machines machines = parse_machines(lasting_text("%s", listing));
    if (status || !machines.count) {
        *why_not = status == EXIT_NOT_FOUND ? "scontrol is not installed" : strsep(&listing, "\n");
        return false;
    }
    for (size_t i = 0; i < machines.count; i++) /* the controller is as new as any node */
        job->allocates_in_order |= strverscmp(machines.items[i].version, "23.11") >= 0 &&
                                   isdigit((unsigned char)*machines.items[i].version);
    job->cpus = lasting_block(job->config.node_count * sizeof *job->cpus);
    for (size_t i = 0; i < job->config.node_count; i++) {
        struct iccl_config_node *node = &job->config.nodes[i];
        struct machine *machine = identify(job, node, machines);
        must(check_node(job, node, machine));
        machine->listed = node;
        node->host = machine->spelling[NAME];
        job->cpus[i] = machine->cpus;
        if (i == 0)
            job->first_address = machine->spelling[ADDRESS];
        job->pmix_may_hang |= *machine->version && strverscmp(machine->version, "24.05.4") < 0;
    }
    return true;
}

static infinicclResult_t add_host(void *words, const char *host)
{
    words_add(words, "%s", host);
    return infinicclSuccess;
}

void nodes_check_allocation(const struct job *job)
{
    const char *list = getenv("SLURM_JOB_NODELIST");
    struct word_list granted = {0};
    if (!list || getenv("SLURM_HET_SIZE") ||
        iccl_hosts_visit(list, add_host, &granted) != infinicclSuccess)
        return;
    for (size_t i = 0; i < job->config.node_count; i++) {
        const struct iccl_config_node *node = &job->config.nodes[i];
        if (!words_have(&granted, node->host))
            must(iccl_source_fail(&job->config.source, node->line,
                                  "%s is not in this allocation, which has %.200s; give "
                                  "--iccl-config to salloc or sbatch too",
                                  node->host, list));
    }
}
