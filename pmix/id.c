/* The unique id: the address of a rendezvous that the making process serves, and its keys. */
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "pmix/client.h"
#include "pmix/net.h"
#include "pmix/server.h"

infinicclResult_t iccl_boot_make_id(const struct iccl_settings *settings, infinicclUniqueId *id)
{
    struct iccl_id fields = {.place = iccl_net_place()};
    if (getentropy(&fields.keys, sizeof fields.keys) != 0)
        return iccl_fail(infinicclSystemError, "cannot get random bytes for the unique id: %m");
    ICCL_TRY(iccl_net_offer(settings, &fields));
    int listener = iccl_socket_listen(!fields.count4 && !fields.count6, 0);
    if (listener < 0)
        return iccl_fail(infinicclSystemError, "cannot listen for the other ranks: %m");
    fields.port = iccl_socket_port(listener);
    ICCL_TRY(iccl_server_start(listener, &fields.keys, false));
    iccl_id_encode(&fields, id);
    return infinicclSuccess;
}

static void list_addresses(const struct iccl_id *id, struct iccl_target *target)
{
    uint64_t place = iccl_net_place();
    bool known = place && id->place;
    if (!known || place == id->place)
        target->addresses[target->count++] = iccl_address_loopback(id->port);
    if (known && place == id->place)
        return;
    for (size_t i = 0; i < id->count4; i++)
        target->addresses[target->count++].v4 = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_port = htons(id->port), .sin_addr = id->v4[i]};
    for (size_t i = 0; i < id->count6; i++)
        target->addresses[target->count++].v6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6, .sin6_port = htons(id->port), .sin6_addr = id->v6[i]};
}

infinicclResult_t iccl_boot_join_id(const struct iccl_settings *settings,
                                    const infinicclUniqueId *id, int rank, int size,
                                    struct iccl_boot **boot)
{
    *boot = NULL;
    if (size < 1 || size > ICCL_RANKS_MAX)
        return iccl_fail(infinicclInvalidArgument, "the number of ranks is %d; use 1 to %d", size,
                         ICCL_RANKS_MAX);
    if (rank < 0 || rank >= size)
        return iccl_fail(infinicclInvalidArgument, "the rank is %d; use 0 to %d", rank, size - 1);
    struct iccl_id fields;
    ICCL_TRY(iccl_id_decode(id, &fields));
    struct iccl_target target = {
        .keys = fields.keys,
        .remedy = "an id serves once, so make a new one if it was used; else check that its "
                  "process still runs, and that ICCL_NET there allows a network that leads here"};
    snprintf(target.server, sizeof target.server, "the process that made the unique id");
    list_addresses(&fields, &target);
    if (!target.count)
        return iccl_fail(infinicclInvalidUsage,
                         "the unique id comes from another host or network namespace, which "
                         "offered only loopback; check ICCL_NET and the interfaces there");
    return iccl_client_join(&target, "unique id", rank, size, settings->timeout, boot);
}
