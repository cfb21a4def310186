/* Whether UCX carries the data, on which devices, and what people are told about it. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backends/native/net/state.h"
#include "common/util/log.h"
#include "common/util/text.h"
#include "pmix/common.h"

/* UCX pins about 75 MiB of queues for a port, and then the buffers that are in flight. */
#define LEAST_LOCKED_BYTES (128 * ICCL_MIB)

/* By trying, since a capability lifts the limit. Pages without access are not really pinned. */
static infinicclResult_t check_memlock(const char *ports)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    void *trial =
        mmap(NULL, LEAST_LOCKED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    if (trial != MAP_FAILED)
        munmap(trial, LEAST_LOCKED_BYTES);
    else if (limit.rlim_max < LEAST_LOCKED_BYTES)
        return iccl_fail(infinicclSystemError,
                         "the limit on locked memory (ulimit -l) is %zu KiB, too low for RDMA on "
                         "%.200s; make it unlimited, for slurmd too",
                         (size_t)limit.rlim_max / ICCL_KIB, ports);
    return infinicclSuccess;
}

/* UCX's TCP takes any interface to lead everywhere, so it gets one: the launcher's or the best. */
static void add_interface(const struct iccl_tcp_address *own, const struct iccl_tcp_address *peer,
                          char devices[ICCL_ADAPTER_LIST_MAX])
{
    struct iccl_path paths[ICCL_PATHS_MAX];
    const struct iccl_interface *chosen = NULL;
    for (int i = 0, count = iccl_paths_list(own, peer, paths); i < count; i++)
        if (!paths[i].error && (!chosen || paths[i].is_launcher))
            chosen = iccl_tcp_address_find(own, &paths[i].from);
    const char *name = (chosen ? chosen : own->interfaces)->name;
    iccl_text_append(devices, ICCL_ADAPTER_LIST_MAX, "%s%.*s", *devices ? "," : "",
                     (int)strcspn(name, ":"), name);
}

/* Leaves a warning wherever a node that has an RDMA port will not use it. */
static infinicclResult_t start_ucx(struct iccl_network *network, const struct iccl_team *team,
                                   const struct iccl_tcp_address *peer)
{
    const struct iccl_settings *settings = &team->settings;
    const bool has_own_devices =
        iccl_boot_variable("UCX_NET_DEVICES") && strcmp(settings->net, "auto") == 0;
    const bool is_wanted = settings->transport == ICCL_TRANSPORT_UCX ||
                           iccl_boot_variable("UCX_TLS") || iccl_boot_variable("UCX_NET_DEVICES");
    char ports[ICCL_ADAPTER_LIST_MAX], devices[ICCL_ADAPTER_LIST_MAX];
    iccl_team_adapters(team, team->rank, devices);
    if (!*devices)
        iccl_adapters_name(ICCL_ADAPTER_FOLDER, settings, true, devices);
    const bool has_port = *devices;
    if (has_port)
        memcpy(ports, devices, sizeof ports);
    else
        iccl_adapters_name(ICCL_ADAPTER_FOLDER, settings, false, ports);
    if (!has_port && *ports)
        snprintf(network->warning, sizeof network->warning,
                 "no RDMA port is active (%.200s); see `ibstat`", ports);
    if (!has_port && !is_wanted)
        return infinicclSuccess;

    if (has_port && !iccl_boot_variable("UCX_TLS"))
        ICCL_TRY(check_memlock(ports));
    if (is_wanted)
        add_interface(network->tcp.address, peer, devices);
    struct iccl_ucx *ucx;
    ICCL_TRY(iccl_ucx_open(&network->tcp.transport, has_own_devices ? NULL : devices, &ucx));
    if (has_port && !ucx->has_rdma)
        snprintf(network->warning, sizeof network->warning,
                 "UCX has no RDMA transport for %.200s; %s", ports,
                 access("/dev/infiniband", F_OK) == 0
                     ? "see `ucx_info -d` and UCX's variables"
                     : "there is no /dev/infiniband, which a container needs bound");
    if (ucx->has_rdma || is_wanted)
        network->ucx = ucx;
    else
        ucx->ops->close(ucx);
    return infinicclSuccess;
}

/* What the user has asked for by name is never replaced. */
static infinicclResult_t choose(struct iccl_network *network, const struct iccl_team *team,
                                const struct iccl_tcp_address *peer)
{
    const struct iccl_settings *settings = &team->settings;
    const bool names_only_ports =
        iccl_settings_net_is_explicit(settings) && !network->tcp.address->is_confined;
    if (names_only_ports) {
        char ports[ICCL_ADAPTER_LIST_MAX];
        iccl_adapters_name(ICCL_ADAPTER_FOLDER, settings, true, ports);
        if (!*ports)
            return iccl_fail(infinicclSystemError,
                             "no interface or active RDMA port of this node matches "
                             "--iccl-net=%.200s; see `ip address` and `ibstat` there",
                             settings->net);
    }
    *network->warning = '\0';
    if (settings->transport == ICCL_TRANSPORT_TCP)
        return infinicclSuccess;
    const infinicclResult_t result = start_ucx(network, team, peer);
    if (result == infinicclSuccess || settings->transport == ICCL_TRANSPORT_UCX || names_only_ports)
        return result;
    snprintf(network->warning, sizeof network->warning, "%s", iccl_error_message());
    return infinicclSuccess;
}

static void log_choice(const struct iccl_network *network, const struct iccl_team *team)
{
    const struct iccl_tcp_address *own = network->tcp.address;
    char names[ICCL_INTERFACES_MAX * IF_NAMESIZE] = "";
    for (int i = 0; i < own->count; i++) {
        int first = 0;
        while (strcmp(own->interfaces[first].name, own->interfaces[i].name) != 0)
            first++;
        if (first == i)
            iccl_text_append(names, sizeof names, "%s%s", i ? "," : "", own->interfaces[i].name);
    }
    iccl_log(team->rank ? ICCL_LOG_DEBUG : ICCL_LOG_INFO, ICCL_RANK_FORMAT " uses %s on %s",
             ICCL_RANK(team, team->rank), network->ucx ? "UCX" : "TCP",
             network->ucx ? network->ucx->resources : names);
}

infinicclResult_t iccl_network_choose(struct iccl_network *network, const struct iccl_team *team,
                                      const struct iccl_tcp_endpoint *example,
                                      struct iccl_network_choice *choice)
{
    pthread_mutex_lock(&network->lock);
    infinicclResult_t result =
        network->has_chosen ? infinicclSuccess : choose(network, team, example->address);
    *choice = (struct iccl_network_choice){.warning = network->has_chosen ? "" : network->warning};
    if (network->ucx)
        choice->ucx_address = network->ucx->address;
    if ((network->has_chosen = result == infinicclSuccess))
        log_choice(network, team);
    pthread_mutex_unlock(&network->lock);
    return result;
}

void iccl_network_report_path(struct iccl_network *network,
                              const struct iccl_tcp_endpoint *connection,
                              struct iccl_path_report *report)
{
    pthread_mutex_lock(&network->lock);
    if (connection->state == ICCL_TCP_OPEN) {
        const struct iccl_ucx_endpoint *ucx = connection->ucx;
        const bool is_ucx = ucx && ucx->is_established && !ucx->error;
        snprintf(report->transport, sizeof report->transport, "%s%s", is_ucx ? "ucx " : "tcp",
                 is_ucx ? ucx->lanes : "");
        snprintf(report->addresses, sizeof report->addresses, "%s",
                 iccl_tcp_name_path(connection, &connection->path).text);
        report->mtu = iccl_tcp_mtu(connection);
    }
    pthread_mutex_unlock(&network->lock);
}
