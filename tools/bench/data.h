/*
 * The ranks' inputs: a pattern, one file, or a folder with a file for each rank. Every rank can
 * read every other's input, so a reference does not depend on the library under test.
 */
#ifndef ICCL_BENCH_DATA_H
#define ICCL_BENCH_DATA_H

#include "tools/bench/npy.h"
#include "tools/bench/pattern.h"
#include "tools/bench/trial.h"

struct iccl_data_request {
    enum iccl_shape shape; /* without a path */
    const char *path;
    bool raw; /* one of the next two was given */
    size_t header;
    bool big_endian;
    size_t *offsets; /* bytes: one for each rank, or one step from rank to rank */
    int offset_count;
};

struct iccl_data {
    struct iccl_data_request request;
    struct iccl_data_file *files; /* none for a pattern, one, or one for each rank of a folder */
    int file_count;
    bool is_folder;
};

/* `type` is that of raw files. Unless it was `given`, a .npy file replaces it. */
infinicclResult_t iccl_data_open(struct iccl_data *data, const struct iccl_data_request *request,
                                 int ranks, int *type, bool given);
/* Also after a failed open. */
void iccl_data_close(struct iccl_data *data);

/* Refuses a trial for which some rank's input is short. Nothing is ever padded or repeated. */
infinicclResult_t iccl_data_check(const struct iccl_data *data, const struct iccl_trial *trial);

/* Elements of a rank's input to host memory. The trial has passed the check. */
void iccl_data_read(const struct iccl_data *data, const struct iccl_trial *trial, int rank,
                    size_t first, size_t count, void *out);

#endif
