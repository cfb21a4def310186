/* A member as it travels. Every rank gets every card, so a card holds no unused bytes. */
#ifndef ICCL_CARD_H
#define ICCL_CARD_H

#include "backends/team.h"

struct iccl_card {
    struct iccl_member member;
    bool unplaced;        /* another card will follow */
    const char *settings; /* those that must agree, a line each */
};

/* The caller frees `blob->data`. */
infinicclResult_t iccl_card_write(const struct iccl_card *card, struct iccl_blob *blob);

/* False unless it is a whole card of this release. `card` then points into the blob. */
bool iccl_card_read(struct iccl_blob blob, struct iccl_card *card);

#endif
