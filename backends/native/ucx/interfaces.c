#include "backends/native/ucx/interfaces.h"

#include <glob.h>
#include <ifaddrs.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util/clock.h"
#include "common/util/log.h"
#include "common/util/text.h"

#define TRIAL_TIME (3 * ICCL_SECOND)
#define STRAGGLER_TIME (100 * ICCL_MILLISECOND) /* for the rest, once one has answered */

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static int find(const struct iccl_interface_info *info, const char *name)
{
    for (int i = 0; i < info->count; i++)
        if (strncmp(info->list[i].name, name, IF_NAMESIZE) == 0)
            return i;
    return -1;
}

static void add(struct iccl_interface_info *info, const struct ifaddrs *entry)
{
    const union socket_address *address = (const union socket_address *)entry->ifa_addr;
    struct iccl_interface *interface = &info->list[info->count];
    if (address->any.sa_family == AF_INET) {
        memset(interface->address.s6_addr + 10, 0xff, 2);
        memcpy(interface->address.s6_addr + 12, &address->v4.sin_addr, 4);
    } else if (IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr)) {
        return;
    } else {
        interface->address = address->v6.sin6_addr;
    }
    snprintf(interface->name, sizeof interface->name, "%s", entry->ifa_name);
    info->count++;
}

/* As UCX does, an interface goes by its first IPv4 address, or else its first IPv6 one. */
static void list_interfaces(struct iccl_interface_info *info, const struct iccl_settings *settings,
                            bool loopback)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return;
    static const int families[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < ICCL_LENGTH(families); i++)
        for (struct ifaddrs *it = all; it && info->count < ICCL_INTERFACES_MAX; it = it->ifa_next)
            if (it->ifa_addr && it->ifa_addr->sa_family == families[i] &&
                it->ifa_flags & IFF_RUNNING && find(info, it->ifa_name) < 0 &&
                iccl_settings_allow_net(settings, it->ifa_name) &&
                (iccl_settings_net_is_explicit(settings) ||
                 loopback == !!(it->ifa_flags & IFF_LOOPBACK)))
                add(info, it);
    freeifaddrs(all);
}

static socklen_t to_socket_address(const struct in6_addr *ip, uint16_t port,
                                   union socket_address *address)
{
    if (!IN6_IS_ADDR_V4MAPPED(ip)) {
        address->v6 =
            (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = *ip};
        return sizeof address->v6;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
    memcpy(&address->v4.sin_addr, ip->s6_addr + 12, 4);
    return sizeof address->v4;
}

/* Nothing is ever accepted: the kernel's handshake is the whole answer. */
static void listen_for_trial(struct iccl_interfaces *interfaces)
{
    struct iccl_interface_info *info = &interfaces->info;
    bool v4_only = IN6_IS_ADDR_V4MAPPED(&info->list[info->count - 1].address);
    interfaces->listener = socket(v4_only ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    union socket_address address = {0};
    socklen_t length = sizeof address;
    if (listen(interfaces->listener, 2 * ICCL_INTERFACES_MAX) == 0 &&
        getsockname(interfaces->listener, &address.any, &length) == 0)
        info->port = address.v4.sin_port;
}

size_t iccl_interfaces_survey(struct iccl_interfaces *interfaces, const struct iccl_team *team,
                              const struct iccl_layout *layout)
{
    struct iccl_interface_info *info = &interfaces->info;
    *interfaces = (struct iccl_interfaces){.listener = -1};
    if (layout->nodes == 1)
        return offsetof(struct iccl_interface_info, list);
    bool one_host = iccl_settings_allow_net(&team->settings, "lo");
    for (int rank = 1; rank < team->size; rank++)
        one_host &= team->members[rank]->network == team->members[0]->network;
    list_interfaces(info, &team->settings, one_host);
    if (layout->local == 0 && info->count > 1 && !iccl_settings_net_is_explicit(&team->settings))
        listen_for_trial(interfaces);
    return offsetof(struct iccl_interface_info, list) +
           (info->port ? info->count * sizeof info->list[0] : 0);
}

static int start_trial(const struct iccl_interface_info *own, const struct iccl_interface *target,
                       uint16_t port)
{
    /* An address that we have too, as with docker0, would lead back to us. */
    for (int i = 0; i < own->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&own->list[i].address, &target->address))
            return -1;
    union socket_address address;
    socklen_t length = to_socket_address(&target->address, port, &address);
    int trial = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* One that fails at once shows as a hang-up in poll. */
    if (trial >= 0 && connect(trial, &address.any, length) != 0)
        iccl_log(ICCL_LOG_DEBUG, "trying the next node's %.16s: %m", target->name);
    return trial;
}

/* Returns a bit for each of the target's interfaces that answers. */
static uint32_t reach(const struct iccl_interface_info *own,
                      const struct iccl_interface_info *target)
{
    struct pollfd trials[ICCL_INTERFACES_MAX];
    int open = 0;
    for (int i = 0; i < target->count; i++) {
        trials[i] = (struct pollfd){start_trial(own, &target->list[i], target->port), POLLOUT, 0};
        open += trials[i].fd >= 0;
    }
    uint32_t reached = 0;
    for (uint64_t deadline = iccl_now() + TRIAL_TIME; open;) {
        poll(trials, target->count, 10);
        bool late = iccl_now() >= deadline;
        for (int i = 0; i < target->count; i++) {
            if (trials[i].fd < 0 || (!trials[i].revents && !late))
                continue;
            if (trials[i].revents == POLLOUT) {
                reached |= UINT32_C(1) << i;
                deadline = iccl_min(deadline, iccl_now() + STRAGGLER_TIME);
            }
            close(trials[i].fd);
            trials[i].fd = -1;
            open--;
        }
    }
    return reached;
}

static struct iccl_interface_info info_of_node(const struct iccl_layout *layout, int node,
                                               const struct iccl_blob *infos, size_t skip)
{
    const struct iccl_blob *blob = &infos[iccl_layout_rank(layout, node % layout->nodes, 0)];
    struct iccl_interface_info info = {0};
    memcpy(&info, (const char *)blob->data + skip, iccl_min(blob->bytes - skip, sizeof info));
    info.count = info.port ? iccl_min(info.count, ICCL_INTERFACES_MAX) : 0;
    return info;
}

static void keep_reached(struct iccl_interface_info *own, const struct iccl_interface_info *tried,
                         uint32_t reached)
{
    for (int i = 0; i < tried->count; i++) {
        int index = find(own, tried->list[i].name);
        if (index >= 0 && !(reached >> i & 1))
            own->list[index] = own->list[--own->count];
    }
}

infinicclResult_t iccl_interfaces_try(struct iccl_interfaces *interfaces,
                                      const struct iccl_team *team,
                                      const struct iccl_layout *layout, struct iccl_boot *boot,
                                      const struct iccl_blob *infos, size_t skip)
{
    bool wanted = false;
    for (int node = 0; node < layout->nodes; node++)
        wanted |= info_of_node(layout, node, infos, skip).port != 0;
    if (!wanted)
        return infinicclSuccess;

    struct iccl_interface_info info = info_of_node(layout, layout->node + 1, infos, skip);
    uint32_t reached = layout->local == 0 ? reach(&interfaces->info, &info) : 0;
    struct iccl_blob *verdicts;
    ICCL_TRY(iccl_boot_exchange(boot, infinicclSuccess,
                                (struct iccl_blob){&reached, sizeof reached},
                                team->settings.timeout, &verdicts));
    int judge = iccl_layout_rank(layout, (layout->node + layout->nodes - 1) % layout->nodes, 0);
    memcpy(&reached, verdicts[judge].data, iccl_min(verdicts[judge].bytes, sizeof reached));
    free(verdicts);
    iccl_interfaces_release(interfaces);

    info = info_of_node(layout, layout->node, infos, skip);
    if (reached && !iccl_settings_net_is_explicit(&team->settings))
        keep_reached(&interfaces->info, &info, reached);
    else if (info.port && layout->local == 0)
        iccl_log(ICCL_LOG_WARN,
                 "%s reached none of the IP interfaces of %s; if the job does not start, name "
                 "the right one with --iccl-net",
                 team->members[judge]->node, team->members[team->rank]->node);
    return infinicclSuccess;
}

void iccl_interfaces_release(struct iccl_interfaces *interfaces)
{
    if (interfaces->listener >= 0)
        close(interfaces->listener);
    interfaces->listener = -1;
}

infinicclResult_t iccl_interfaces_list(const struct iccl_interfaces *interfaces,
                                       const struct iccl_team *team,
                                       char list[ICCL_DEVICE_LIST_MAX])
{
    const struct iccl_settings *settings = &team->settings;
    iccl_team_adapters(team, team->rank, list);
    glob_t ports = {0};
    if (!*list)
        glob("/sys/class/infiniband/*/ports/*", 0, NULL, &ports);
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        char adapter[64], port[8], name[80];
        if (sscanf(ports.gl_pathv[i], "/sys/class/infiniband/%63[^/]/ports/%7s", adapter, port) !=
            2)
            continue;
        snprintf(name, sizeof name, "%s:%s", adapter, port);
        if (iccl_settings_allow_net(settings, name))
            iccl_text_append(list, ICCL_DEVICE_LIST_MAX, "%s%s", *list ? "," : "", name);
    }
    globfree(&ports);
    for (int i = 0; i < interfaces->info.count; i++)
        iccl_text_append(list, ICCL_DEVICE_LIST_MAX, "%s%s", *list ? "," : "",
                         interfaces->info.list[i].name);
    if (!*list)
        return iccl_fail(infinicclSystemError,
                         "no running interface or adapter of this node matches --iccl-net=%.200s; "
                         "see `ip address` and `ucx_info -d` there",
                         settings->net);
    return infinicclSuccess;
}
