#include "pmix/net.h"

#include <fcntl.h>
#include <net/if.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/text.h"

uint64_t iccl_net_place(void)
{
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    char boot_id[64];
    ssize_t bytes = read(fd, boot_id, sizeof boot_id);
    close(fd);
    struct stat space;
    if (bytes <= 0 || stat("/proc/thread-self/ns/net", &space) != 0)
        return 0;
    return iccl_hash(iccl_hash(ICCL_HASH_SEED, boot_id, (size_t)bytes), &space.st_ino,
                     sizeof space.st_ino);
}

static int family_of(const struct ifaddrs *entry)
{
    return entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
}

/* A list of nothing but RDMA adapters says where data goes, and leaves TCP open. */
static bool list_applies(const struct iccl_settings *settings, const struct ifaddrs *list)
{
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
        if (iccl_settings_allow_net(settings, entry->ifa_name))
            return true;
    return !iccl_settings_net_is_explicit(settings);
}

static bool is_usable(const struct ifaddrs *entry)
{
    return entry->ifa_flags & IFF_UP &&
           (family_of(entry) == AF_INET ||
            !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr));
}

infinicclResult_t iccl_net_visit(const struct iccl_settings *settings, iccl_net_visitor *visit,
                                 void *argument)
{
    static const int families[] = {AF_INET, AF_INET6};
    struct ifaddrs *list;
    if (getifaddrs(&list) != 0)
        return iccl_fail(infinicclSystemError, "cannot list the network interfaces: %m");
    bool filter = list_applies(settings, list);
    for (size_t i = 0; i < ICCL_LENGTH(families); i++)
        for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
            if (family_of(entry) == families[i] && is_usable(entry))
                visit(argument, entry,
                      !filter || iccl_settings_allow_net(settings, entry->ifa_name));
    freeifaddrs(list);
    return infinicclSuccess;
}

static void add(void *argument, const struct ifaddrs *entry, bool allowed)
{
    struct iccl_id *id = argument;
    size_t room = ICCL_ID_ADDRESS_BYTES - id->count4 * sizeof *id->v4 - id->count6 * sizeof *id->v6;
    if (!allowed || entry->ifa_flags & IFF_LOOPBACK)
        return;
    if (family_of(entry) == AF_INET && room >= sizeof *id->v4)
        id->v4[id->count4++] = ((const struct sockaddr_in *)entry->ifa_addr)->sin_addr;
    if (family_of(entry) == AF_INET6 && room >= sizeof *id->v6)
        id->v6[id->count6++] = ((const struct sockaddr_in6 *)entry->ifa_addr)->sin6_addr;
}

infinicclResult_t iccl_net_offer(const struct iccl_settings *settings, struct iccl_id *id)
{
    return iccl_net_visit(settings, add, id);
}
