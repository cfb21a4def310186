#include "backends/native/tcp/path.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>

#include "common/util/text.h"
#include "pmix/socket.h"

static bool is_in_subnet(const struct iccl_interface *interface, const struct in6_addr *ip)
{
    const uint32_t whole = interface->prefix / 8, rest = interface->prefix % 8;
    return memcmp(&interface->ip, ip, whole) == 0 &&
           (!rest || (interface->ip.s6_addr[whole] ^ ip->s6_addr[whole]) >> (8 - rest) == 0);
}

/* For when the routing table leads through an interface that is not ours to use. */
static const struct iccl_interface *choose_source(const struct iccl_tcp_address *own,
                                                  const struct in6_addr *to)
{
    const struct iccl_interface *chosen = NULL;
    for (const struct iccl_interface *it = own->interfaces; it < own->interfaces + own->count;
         it++) {
        if (is_in_subnet(it, to))
            return it;
        if (!chosen && IN6_IS_ADDR_V4MAPPED(&it->ip) == IN6_IS_ADDR_V4MAPPED(to))
            chosen = it;
    }
    return chosen;
}

struct iccl_path iccl_path_to(const struct iccl_tcp_address *own,
                              const struct iccl_tcp_address *peer, const struct in6_addr *to)
{
    struct iccl_path path = {.to = *to};
    const bool is_routed = iccl_socket_route(to, &path.from);
    const int error = errno;
    /* An address that we have too, as with docker0, would lead back to us. */
    if (own->place != peer->place && is_routed &&
        (IN6_ARE_ADDR_EQUAL(&path.from, to) || iccl_ip_is_loopback(to) ||
         iccl_tcp_address_find(own, to))) {
        path.error = EADDRINUSE;
        return path;
    }
    const struct iccl_interface *remote = iccl_tcp_address_find(peer, to);
    const struct iccl_interface *local = is_routed ? iccl_tcp_address_find(own, &path.from) : NULL;
    /* Without a route of its own an address may still have one for a certain source. */
    if ((path.must_bind = !local) && !(local = choose_source(own, to))) {
        path.error = is_routed ? EADDRNOTAVAIL : error;
        return path;
    }
    path.from = local->ip;
    path.is_on_link = is_in_subnet(local, to);
    if (remote && (path.is_on_link || !path.must_bind)) {
        path.speed = iccl_min(local->speed, remote->speed);
        path.mtu = iccl_min(local->mtu, remote->mtu);
    }
    return path;
}

static bool is_better(const struct iccl_path *a, const struct iccl_path *b)
{
    if (a->speed != b->speed)
        return a->speed > b->speed;
    if (a->is_on_link != b->is_on_link)
        return a->is_on_link;
    return a->mtu != b->mtu ? a->mtu > b->mtu : a->is_launcher > b->is_launcher;
}

int iccl_paths_list(const struct iccl_tcp_address *own, const struct iccl_tcp_address *peer,
                    struct iccl_path paths[ICCL_PATHS_MAX])
{
    struct in6_addr launcher = {0};
    const bool is_known = iccl_ip_parse(iccl_tcp_address_host(peer), &launcher);
    const int count = peer->count + (is_known && !iccl_tcp_address_find(peer, &launcher));
    for (int i = 0; i < count; i++) {
        const struct in6_addr *to = i < peer->count ? &peer->interfaces[i].ip : &launcher;
        struct iccl_path path = iccl_path_to(own, peer, to);
        path.is_launcher = IN6_ARE_ADDR_EQUAL(to, &launcher);
        int place = i;
        for (; place && is_better(&path, &paths[place - 1]); place--)
            paths[place] = paths[place - 1];
        paths[place] = path;
    }
    return count;
}

static void name_end(struct iccl_path_text *name, const struct iccl_tcp_address *owner,
                     const struct in6_addr *ip)
{
    const struct iccl_interface *interface = owner ? iccl_tcp_address_find(owner, ip) : NULL;
    const bool is_v4 = IN6_IS_ADDR_V4MAPPED(ip);
    char number[INET6_ADDRSTRLEN];
    inet_ntop(is_v4 ? AF_INET : AF_INET6, ip->s6_addr + (is_v4 ? 12 : 0), number, sizeof number);
    iccl_text_append(name->text, sizeof name->text, "%s",
                     IN6_IS_ADDR_UNSPECIFIED(ip) ? "here" : number);
    if (interface)
        iccl_text_append(name->text, sizeof name->text, " (%s)", interface->name);
}

struct iccl_path_text iccl_path_name(const struct iccl_tcp_address *own,
                                     const struct iccl_tcp_address *peer,
                                     const struct iccl_path *path)
{
    struct iccl_path_text name = {""};
    name_end(&name, own, &path->from);
    iccl_text_append(name.text, sizeof name.text, " to ");
    name_end(&name, peer, &path->to);
    return name;
}
