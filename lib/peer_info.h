/* A member as it travels. Every rank gets every info, so a info holds no unused bytes. */
#ifndef ICCL_PEER_INFO_H
#define ICCL_PEER_INFO_H

#include "backends/team.h"

struct iccl_peer_info {
    struct iccl_member member;
    bool unplaced;        /* another info will follow */
    const char *settings; /* those that must agree, a line each */
};

/* The caller frees `blob->data`. */
infinicclResult_t iccl_peer_info_write(const struct iccl_peer_info *info, struct iccl_blob *blob);

/* False unless it is a whole info of this release. `info` then points into the blob. */
bool iccl_peer_info_read(struct iccl_blob blob, struct iccl_peer_info *info);

#endif
