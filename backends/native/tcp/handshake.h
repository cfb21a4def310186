/*
 * How a connection begins. The dialler tries its paths side by side:
 *
 *   dialler:   PROBE with the listener's id        each fills one full-sized packet,
 *   listener:  GREETING with its token             which proves the path in that direction
 *
 * and goes on with the best one that passes. So only the right listener is shown its secret.
 *
 *   dialler:   HELLO with its own id and that secret
 *   listener:  WELCOME; or CROSSED, if the two have a connection or the listener's own is to win
 */
#ifndef ICCL_TCP_HANDSHAKE_H
#define ICCL_TCP_HANDSHAKE_H

#include "backends/native/tcp/address.h"

enum iccl_handshake_kind {
    ICCL_HANDSHAKE_PROBE,
    ICCL_HANDSHAKE_GREETING,
    ICCL_HANDSHAKE_HELLO,
    ICCL_HANDSHAKE_WELCOME,
    ICCL_HANDSHAKE_CROSSED
};

#define ICCL_HANDSHAKE_MAGIC 0x31544349 /* "ICT1" */

struct iccl_handshake {
    uint32_t magic;
    uint16_t kind;
    uint16_t padding; /* bytes that follow */
    uint64_t id;
    uint8_t proof[ICCL_PROOF_BYTES];
};

/* Starts as zeros. */
struct iccl_handshake_reader {
    struct iccl_handshake frame;
    size_t done;
};

/* `proof` may be NULL. False, with errno, if the connection has ended. */
bool iccl_handshake_send(int fd, enum iccl_handshake_kind kind, uint64_t id, const uint8_t *proof);

/*
 * Reads no further than one frame. Returns whether that is whole; the next call begins another.
 * Otherwise errno is EAGAIN, or says why the connection is of no use: EPROTO for another program's.
 */
bool iccl_handshake_read(int fd, struct iccl_handshake_reader *reader);

/* In a time that does not depend on where the proofs differ. */
bool iccl_handshake_proves(const struct iccl_handshake *frame, const uint8_t *proof);

#endif
