/* What a node reports to the command that asked, one line for each view. */
#ifndef ICCL_STATUS_VIEW_H
#define ICCL_STATUS_VIEW_H

#include "common/records/record.h"

enum view_kind { VIEW_NODE, VIEW_TASK, VIEW_LOSS, VIEW_RANK, VIEW_KINDS };

/* A node that answers; a process of a Slurm task; a lost rank; or a rank of a communicator. */
struct view {
    int kind;
    char node[ICCL_RECORD_NODE_MAX];
    int step, pid, rank, stopped;

    struct iccl_loss loss; /* only in a lost rank's, which has a survivor's node and step */

    /* Only in a rank's. Times are in milliseconds. */
    int state, size, error, callers_only;
    int in_flight;
    int in_call; /* a thread is blocked for one of those, or a stream holds a call */
    uint64_t communicator;
    uint32_t sequence;
    int64_t waited;      /* in the present wait, or -1; without `in_call` the program polls */
    int64_t just_waited; /* in one that ended a moment ago */
    int64_t longest_wait;
    struct iccl_signature awaited, oldest;
    int call_count;
    struct iccl_signature calls[ICCL_RECORD_CALLS]; /* the latest first */
    char next_node[ICCL_RECORD_NODE_MAX], message[ICCL_RECORD_MESSAGE_MAX];
};

struct views {
    struct view *list;
    size_t count;
};

/* Whether that node has answered. The views are sorted by kind. */
bool views_have_node(const struct views *views, const char *node);

/* A call that a rank has not made, or that outran the probe. */
static inline bool view_call_is_blank(const struct iccl_signature *call)
{
    return !call->what && !call->sequence;
}

/* Adds to a view that has its process. False for a free or damaged record; any bytes are safe. */
bool view_of_record(struct view *view, const struct iccl_record *record, uint64_t now);

bool view_of_loss(struct view *view, const struct iccl_loss *loss);

/* Terse, as srun keeps a line whole only up to 1024 bytes. The caller frees it, if it is not NULL.
 */
char *view_format(const struct view *view);
/* False unless the line is a view with everything in range. */
bool view_parse(struct view *view, const char *line, size_t bytes);

/* Copies text that may lack its NUL, and leaves nothing that a terminal would act on. */
void view_copy_text(char *to, size_t capacity, const char *from);

#endif
