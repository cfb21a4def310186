#include "backends/native/shm/handover.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A message of one byte that carries one descriptor. */
struct parcel {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

struct handover_request {
    uint64_t secret, guest;
};

static void parcel_init(struct parcel *parcel)
{
    memset(parcel, 0, sizeof *parcel);
    parcel->part = (struct iovec){&parcel->byte, 1};
    parcel->message.msg_iov = &parcel->part;
    parcel->message.msg_iovlen = 1;
    parcel->message.msg_control = parcel->control;
    parcel->message.msg_controllen = sizeof parcel->control;
}

static socklen_t address_of(const struct iccl_handover_ticket *ticket, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = sprintf(address->sun_path + 1, "infiniccl-%016" PRIx64, ticket->name);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static bool await_input(int socket)
{
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, 100) > 0;
}

infinicclResult_t iccl_handover_listen(int *listener, struct iccl_handover_ticket *ticket)
{
    /* Datagrams: a stranger cannot hold a connection open and keep the guests waiting. */
    struct sockaddr_un address;
    if (getrandom(ticket, sizeof *ticket, 0) < 0 ||
        (*listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) < 0 ||
        bind(*listener, (struct sockaddr *)&address, address_of(ticket, &address)) != 0)
        return iccl_fail(infinicclSystemError, "cannot open a socket to share memory: %m");
    return infinicclSuccess;
}

int iccl_handover_serve(int listener, const struct iccl_handover_ticket *ticket, int file)
{
    struct handover_request request;
    struct sockaddr_un guest;
    struct parcel parcel;
    parcel_init(&parcel);
    parcel.message.msg_name = &guest;
    parcel.message.msg_namelen = sizeof guest;
    if (!await_input(listener) ||
        recvfrom(listener, &request, sizeof request, MSG_DONTWAIT, (struct sockaddr *)&guest,
                 &parcel.message.msg_namelen) != sizeof request ||
        request.secret != ticket->secret)
        return -1;
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &file, sizeof(int));
    bool sent = TEMP_FAILURE_RETRY(sendmsg(listener, &parcel.message, MSG_NOSIGNAL)) == 1;
    return sent ? (int)request.guest : -1;
}

static infinicclResult_t ask_for_file(int guest, const struct iccl_handover_ticket *ticket,
                                      int index, struct iccl_timer *timer, int *file)
{
    struct handover_request request = {ticket->secret, index};
    /* Bound with no name, the socket gets one from the kernel, to which the maker can answer. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (bind(guest, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        connect(guest, (struct sockaddr *)&address, address_of(ticket, &address)) != 0 ||
        TEMP_FAILURE_RETRY(send(guest, &request, sizeof request, MSG_NOSIGNAL)) < 0)
        return iccl_fail(infinicclRemoteError, "cannot reach the first rank of this node: %m");
    struct parcel parcel;
    parcel_init(&parcel);
    /* Connecting again fails once the maker has given up or died. */
    while (!await_input(guest) && !iccl_timer_expired(timer) &&
           connect(guest, (struct sockaddr *)&address, address_of(ticket, &address)) == 0)
        continue;
    if (recvmsg(guest, &parcel.message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT) != 1)
        return iccl_fail(infinicclRemoteError,
                         "the first rank of this node did not hand over its shared memory");
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    if (!header)
        return iccl_fail(infinicclSystemError, "too many open files; raise ulimit -n");
    memcpy(file, CMSG_DATA(header), sizeof(int));
    return infinicclSuccess;
}

infinicclResult_t iccl_handover_fetch(const struct iccl_handover_ticket *ticket, int guest,
                                      struct iccl_timer *timer, int *file)
{
    int asker = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (asker < 0)
        return iccl_fail(infinicclSystemError, "cannot open a socket to share memory: %m");
    infinicclResult_t result = ask_for_file(asker, ticket, guest, timer, file);
    close(asker);
    return result;
}
