/* The reader's inner parts: the values of cluster.yaml's keys, each checked and stored. */
#ifndef ICCL_CONFIG_BLOCKS_H
#define ICCL_CONFIG_BLOCKS_H

#include "common/config/config.h"
#include "common/config/tree.h"

/* One line of text, which is "" for a null. */
infinicclResult_t iccl_block_text(const struct iccl_source *source,
                                  const struct iccl_tree_item *item, const char **text);

/* Each adds to a profile, and leaves alone the one that it was copied from. */
typedef infinicclResult_t iccl_block_reader(struct iccl_config *config,
                                            const struct iccl_tree_item *block,
                                            struct iccl_profile *profile);
iccl_block_reader iccl_block_backend_args, iccl_block_backend_env, iccl_block_iccl,
    iccl_block_slurm;

#endif
