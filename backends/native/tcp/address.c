#include "backends/native/tcp/address.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pmix/common.h"
#include "pmix/net.h"
#include "pmix/socket.h"

#define USUAL_SPEED 1000 /* for a device that does not say, as in many virtual machines */
#define USUAL_MTU 1500
#define HOST_MAX 255

struct interface_survey {
    const struct iccl_settings *settings;
    bool one_host, is_confined;
    struct in6_addr launcher; /* zeros unless it is known as a number */
    bool launcher_is_excluded;
    int count;
    struct iccl_interface list[ICCL_INTERFACES_MAX];
};

bool iccl_ip_parse(const char *text, struct in6_addr *ip)
{
    struct addrinfo *found;
    if (getaddrinfo(text, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
        return false;
    *ip = iccl_address_ip(found->ai_addr);
    freeaddrinfo(found);
    return true;
}

bool iccl_ip_is_loopback(const struct in6_addr *ip)
{
    return IN6_IS_ADDR_V4MAPPED(ip) ? ip->s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(ip);
}

/* An alias, such as eth0:1, has the attributes of its interface. */
static uint32_t read_attribute(const char *interface, const char *name, uint32_t usual)
{
    char path[64], line[32];
    snprintf(path, sizeof path, "/sys/class/net/%.*s/%s", (int)strcspn(interface, ":"), interface,
             name);
    FILE *file = fopen(path, "re");
    long value = file && fgets(line, sizeof line, file) ? strtol(line, NULL, 10) : 0;
    if (file)
        fclose(file);
    return value > 0 && value < INT32_MAX ? (uint32_t)value : usual;
}

static struct iccl_interface describe(const struct ifaddrs *entry)
{
    struct iccl_interface interface = {.ip = iccl_address_ip(entry->ifa_addr)};
    snprintf(interface.name, sizeof interface.name, "%s", entry->ifa_name);
    interface.mtu = read_attribute(interface.name, "mtu", USUAL_MTU);
    /* A tunnel claims a speed of its own, but is no faster than what carries it. */
    interface.speed = entry->ifa_flags & IFF_POINTOPOINT
                          ? 1
                          : read_attribute(interface.name, "speed", USUAL_SPEED);
    const struct in6_addr mask = iccl_address_ip(entry->ifa_netmask);
    const bool is_v4 = entry->ifa_addr->sa_family == AF_INET;
    interface.prefix = is_v4 ? 96 : 0;
    for (int i = is_v4 ? 12 : 0; i < 16; i++)
        interface.prefix += __builtin_popcount(mask.s6_addr[i]);
    return interface;
}

static uint32_t worth(const struct interface_survey *survey, const struct iccl_interface *interface)
{
    return IN6_ARE_ADDR_EQUAL(&interface->ip, &survey->launcher) ? UINT32_MAX : interface->speed;
}

static void consider(void *argument, const struct ifaddrs *entry, bool allowed)
{
    struct interface_survey *survey = argument;
    const struct in6_addr ip = iccl_address_ip(entry->ifa_addr);
    const bool is_listed = iccl_settings_net_is_explicit(survey->settings) &&
                           iccl_settings_allow_net(survey->settings, entry->ifa_name);
    survey->is_confined |= is_listed;
    survey->launcher_is_excluded |= !allowed && IN6_ARE_ADDR_EQUAL(&ip, &survey->launcher);
    /* Other addresses on the loopback interface are how routed sites name a host. */
    const bool is_loopback = iccl_ip_is_loopback(&ip);
    if (!allowed || (is_loopback && !IN6_IS_ADDR_V4MAPPED(&ip)) ||
        (survey->one_host ? !is_loopback : is_loopback && !is_listed))
        return;
    struct iccl_interface interface = describe(entry), *place = survey->list;
    if (survey->count < ICCL_INTERFACES_MAX) {
        survey->list[survey->count++] = interface;
        return;
    }
    for (int i = 1; i < survey->count; i++)
        if (worth(survey, &survey->list[i]) <= worth(survey, place))
            place = &survey->list[i];
    if (worth(survey, &interface) > worth(survey, place))
        *place = interface;
}

infinicclResult_t iccl_tcp_address_make(const struct iccl_settings *settings, const char *node,
                                        bool one_host, struct iccl_tcp_address **out)
{
    struct interface_survey survey = {.settings = settings, .one_host = one_host};
    const char *host = iccl_boot_variable(ICCL_NODE_ADDRESS);
    if (!host || strlen(host) > HOST_MAX)
        host = node;
    iccl_ip_parse(host, &survey.launcher);
    ICCL_TRY(iccl_net_visit(settings, consider, &survey));
    if (!survey.count && one_host)
        return iccl_tcp_address_make(settings, node, false, out);
    if (!survey.count)
        return iccl_fail(infinicclSystemError,
                         "no interface of this node is up, has an address and matches "
                         "--iccl-net=%.200s; see `ip address` there",
                         settings->net);
    if (one_host || survey.is_confined || survey.launcher_is_excluded)
        host = "";

    const size_t list_bytes = survey.count * sizeof *survey.list;
    const size_t bytes = sizeof **out + list_bytes + strlen(node) + strlen(host) + 2;
    struct iccl_tcp_address *address = *out = calloc(1, bytes);
    if (!address)
        return iccl_fail_memory();
    address->place = iccl_net_place();
    address->bytes = bytes;
    address->count = survey.count;
    address->is_confined = survey.is_confined;
    stpcpy(stpcpy(mempcpy(address->interfaces, survey.list, list_bytes), node) + 1, host);
    if (getentropy(address, offsetof(struct iccl_tcp_address, place)) != 0)
        return iccl_fail(infinicclSystemError, "cannot get random bytes: %m");
    return infinicclSuccess;
}

const struct iccl_tcp_address *iccl_tcp_address_read(struct iccl_blob blob)
{
    const struct iccl_tcp_address *address = blob.data;
    if (blob.bytes < sizeof *address || address->bytes > blob.bytes || !address->count ||
        address->count > ICCL_INTERFACES_MAX ||
        address->bytes < sizeof *address + address->count * sizeof *address->interfaces + 2)
        return NULL;
    for (int i = 0; i < address->count; i++)
        if (address->interfaces[i].prefix > 128 || address->interfaces[i].name[IF_NAMESIZE - 1])
            return NULL;
    const char *node = iccl_tcp_address_node(address);
    const char *last = (const char *)blob.data + address->bytes - 1;
    return !*last && node + strlen(node) < last ? address : NULL;
}

const char *iccl_tcp_address_node(const struct iccl_tcp_address *address)
{
    return (const char *)(address->interfaces + address->count);
}

const char *iccl_tcp_address_host(const struct iccl_tcp_address *address)
{
    return strchr(iccl_tcp_address_node(address), '\0') + 1;
}

const struct iccl_interface *iccl_tcp_address_find(const struct iccl_tcp_address *address,
                                                   const struct in6_addr *ip)
{
    for (int i = 0; i < address->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&address->interfaces[i].ip, ip))
            return &address->interfaces[i];
    return NULL;
}
