/*
 * The bytes of the rendezvous, with no I/O. Numbers are little-endian. Decoders take any input.
 *
 *   server: greeting     client: hello, if the greeting was right     server: ADMITTED
 *
 * Rounds follow. Each client sends a BLOB, gets the RESULT and answers RECEIVED. In the first
 * round the node's name in the hello stands for the BLOB. A client whose time is up sends GIVE_UP.
 * The server may send an ERROR in place of a RESULT, and sends nothing after it.
 */
#ifndef ICCL_BOOT_WIRE_H
#define ICCL_BOOT_WIRE_H

#include <netinet/in.h>

#include "pmix/common.h"

#define ICCL_TOKEN_BYTES 8
#define ICCL_SECRET_BYTES 16
#define ICCL_GREETING_BYTES (4 + ICCL_TOKEN_BYTES)
#define ICCL_HELLO_BYTES (ICCL_SECRET_BYTES + 16 + ICCL_NODE_MAX)
#define ICCL_HEADER_BYTES 20
#define ICCL_ID_ADDRESS_BYTES 84

struct iccl_keys {
    unsigned char token[ICCL_TOKEN_BYTES];   /* public: tells this server from any other */
    unsigned char secret[ICCL_SECRET_BYTES]; /* admits a client */
};

/* What a unique id holds. Its addresses together take up ICCL_ID_ADDRESS_BYTES at most. */
struct iccl_id {
    struct iccl_keys keys;
    uint64_t place; /* see iccl_net_place */
    uint16_t port;
    size_t count4, count6;
    struct in_addr v4[ICCL_ID_ADDRESS_BYTES / sizeof(struct in_addr)];
    struct in6_addr v6[ICCL_ID_ADDRESS_BYTES / sizeof(struct in6_addr)];
};

struct iccl_hello {
    int rank, size;
    uint64_t process; /* see iccl_socket_process */
    char node[ICCL_NODE_MAX];
};

enum iccl_frame_kind {
    ICCL_FRAME_BLOB = 1,
    ICCL_FRAME_RECEIVED,
    ICCL_FRAME_GIVE_UP, /* the value is the time-out */
    ICCL_FRAME_ADMITTED,
    ICCL_FRAME_RESULT,
    ICCL_FRAME_ERROR, /* the value is the result code, and the body the message */
};

struct iccl_header {
    enum iccl_frame_kind kind;
    uint64_t value;
    size_t bytes; /* of the body that follows */
};

void iccl_id_encode(const struct iccl_id *id, infinicclUniqueId *bytes);
infinicclResult_t iccl_id_decode(const infinicclUniqueId *bytes, struct iccl_id *id);

/* A server on standby that nobody has joined is `idle`. */
void iccl_greeting_encode(const struct iccl_keys *keys, bool idle, unsigned char *bytes);

/* Decoding fails if the secret is wrong or a field is out of range. */
void iccl_hello_encode(const struct iccl_keys *keys, const struct iccl_hello *hello,
                       unsigned char *bytes);
bool iccl_hello_decode(const struct iccl_keys *keys, const unsigned char *bytes,
                       struct iccl_hello *hello);

/* Decoding fails if the body is longer than its kind allows in a job of `size` ranks. */
void iccl_header_encode(struct iccl_header header, unsigned char *bytes);
bool iccl_header_decode(const unsigned char *bytes, int size, struct iccl_header *header);

/* A whole RESULT frame, which the caller frees; NULL if out of memory. */
unsigned char *iccl_result_encode(const struct iccl_blob *blobs, int size, size_t *bytes);

/* Turns the body of a RESULT into the form that allgather returns. */
infinicclResult_t iccl_result_decode(struct iccl_blob body, int size, struct iccl_blob **all);

#endif
