#include "backends/native/shm/segment.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/util/clock.h"

/* A message of one byte that carries one descriptor. */
struct parcel {
    struct msghdr message;
    struct iovec part;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

struct request {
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

static socklen_t address_of(const struct iccl_segment_ticket *ticket, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = sprintf(address->sun_path + 1, "infiniccl-%016" PRIx64, ticket->name);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static bool await_input(int socket)
{
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, 100) > 0;
}

static infinicclResult_t map(struct iccl_segment *segment, int file, size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        return iccl_fail(infinicclSystemError,
                         "cannot map %zu KiB of shared memory: %m; raise ulimit -v", bytes >> 10);
    segment->memory = memory;
    segment->bytes = bytes;
    return infinicclSuccess;
}

void iccl_segment_close(struct iccl_segment *segment)
{
    if (segment->file >= 0)
        close(segment->file);
    if (segment->listener >= 0)
        close(segment->listener);
    segment->file = segment->listener = -1;
}

infinicclResult_t iccl_segment_make(struct iccl_segment *segment, size_t bytes)
{
    struct rlimit limit; /* past it, ftruncate would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes)
        return iccl_fail(infinicclSystemError,
                         "this node needs %zu KiB of shared memory; raise ulimit -f to that",
                         bytes >> 10);
    segment->file = memfd_create("infiniccl", MFD_CLOEXEC);
    if (segment->file < 0 || ftruncate(segment->file, (off_t)bytes) != 0)
        return iccl_fail(infinicclSystemError, "cannot create shared memory: %m");
    ICCL_TRY(map(segment, segment->file, bytes));

    /* Datagrams: a stranger cannot hold a connection open and keep the guests waiting. */
    struct sockaddr_un address;
    if (getrandom(&segment->ticket, sizeof segment->ticket, 0) < 0 ||
        (segment->listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) < 0 ||
        bind(segment->listener, (struct sockaddr *)&address,
             address_of(&segment->ticket, &address)) != 0)
        return iccl_fail(infinicclSystemError, "cannot open a socket to share memory: %m");
    return infinicclSuccess;
}

int iccl_segment_serve(const struct iccl_segment *segment)
{
    struct request request;
    struct sockaddr_un guest;
    struct parcel parcel;
    parcel_init(&parcel);
    parcel.message.msg_name = &guest;
    parcel.message.msg_namelen = sizeof guest;
    if (!await_input(segment->listener) ||
        recvfrom(segment->listener, &request, sizeof request, MSG_DONTWAIT,
                 (struct sockaddr *)&guest, &parcel.message.msg_namelen) != sizeof request ||
        request.secret != segment->ticket.secret)
        return -1;
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &segment->file, sizeof(int));
    bool sent = TEMP_FAILURE_RETRY(sendmsg(segment->listener, &parcel.message, MSG_NOSIGNAL)) == 1;
    return sent ? (int)request.guest : -1;
}

static infinicclResult_t ask_for_file(int guest, const struct iccl_segment_ticket *ticket,
                                      int index, uint64_t deadline, int *file)
{
    struct request request = {ticket->secret, index};
    /* Bound with no name, the socket gets one from the kernel, to which the maker can answer. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (bind(guest, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        connect(guest, (struct sockaddr *)&address, address_of(ticket, &address)) != 0 ||
        TEMP_FAILURE_RETRY(send(guest, &request, sizeof request, MSG_NOSIGNAL)) < 0)
        return iccl_fail(infinicclRemoteError, "cannot reach the first rank of this node: %m");
    struct parcel parcel;
    parcel_init(&parcel);
    /* Connecting again fails once the maker has given up or died. */
    while (!await_input(guest) && iccl_now() < deadline &&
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

infinicclResult_t iccl_segment_join(struct iccl_segment *segment, size_t bytes,
                                    const struct iccl_segment_ticket *ticket, int guest,
                                    uint64_t deadline)
{
    segment->listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (segment->listener < 0)
        return iccl_fail(infinicclSystemError, "cannot open a socket to share memory: %m");
    infinicclResult_t result =
        ask_for_file(segment->listener, ticket, guest, deadline, &segment->file);
    if (result == infinicclSuccess)
        result = map(segment, segment->file, bytes);
    iccl_segment_close(segment);
    return result;
}

void iccl_segment_release(struct iccl_segment *segment)
{
    iccl_segment_close(segment);
    if (segment->memory)
        munmap(segment->memory, segment->bytes);
    segment->memory = NULL;
}
