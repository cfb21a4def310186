#include "backends/native/tcp/handshake.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "pmix/socket.h"

/*
 * Exactly one segment: several would be handed down as one, which a virtual link passes whatever
 * its MTU.
 */
static uint16_t full_padding(int fd)
{
    int segment = 0;
    getsockopt(fd, IPPROTO_TCP, TCP_MAXSEG, &segment, &(socklen_t){sizeof segment});
    return iccl_min(iccl_max(segment, sizeof(struct iccl_handshake)), UINT16_MAX) -
           sizeof(struct iccl_handshake);
}

bool iccl_handshake_send(int fd, enum iccl_handshake_kind kind, uint64_t id, const uint8_t *proof)
{
    static char zeros[UINT16_MAX];
    struct iccl_handshake frame = {ICCL_HANDSHAKE_MAGIC, kind, .id = id};
    if (kind <= ICCL_HANDSHAKE_GREETING)
        frame.padding = full_padding(fd);
    if (proof)
        memcpy(frame.proof, proof, sizeof frame.proof);
    struct iovec parts[] = {{&frame, sizeof frame}, {zeros, frame.padding}};
    ssize_t sent = sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    /* An empty socket takes a segment. */
    if (sent >= 0)
        errno = EAGAIN;
    return sent == (ssize_t)(sizeof frame + frame.padding);
}

bool iccl_handshake_read(int fd, struct iccl_handshake_reader *reader)
{
    struct iccl_handshake *frame = &reader->frame;
    if (!iccl_socket_read(fd, frame, sizeof *frame, &reader->done))
        return false;
    errno = reader->done < sizeof *frame ? EAGAIN : EPROTO;
    if (reader->done < sizeof *frame || frame->magic != ICCL_HANDSHAKE_MAGIC)
        return false;
    for (size_t left; (left = sizeof *frame + frame->padding - reader->done);) {
        char padding[4096];
        size_t wanted = iccl_min(left, sizeof padding), got = 0;
        if (!iccl_socket_read(fd, padding, wanted, &got))
            return false;
        reader->done += got;
        if (got < wanted)
            return false;
    }
    reader->done = 0;
    return true;
}

bool iccl_handshake_proves(const struct iccl_handshake *frame, const uint8_t *proof)
{
    uint8_t difference = 0;
    for (size_t i = 0; i < sizeof frame->proof; i++)
        difference |= frame->proof[i] ^ proof[i];
    return !difference;
}
