#include "tools/bench/data.h"

#include <ctype.h>
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util/types.h"

#define REFUSE(...) iccl_fail(infinicclInvalidArgument, __VA_ARGS__)

/* Numbers saved as text would pass for floats, and flatter a codec. */
static bool is_text(const char *start, size_t bytes)
{
    size_t mark = strncmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (size_t i = mark; i < bytes; i++)
        if (!isprint((unsigned char)start[i]) && !isspace((unsigned char)start[i]))
            return false;
    return memchr(start, '\n', bytes) || memchr(start, ',', bytes) || memchr(start, ' ', bytes);
}

static infinicclResult_t describe_raw(struct iccl_data_file *file, const char *start, size_t seen,
                                      size_t bytes)
{
    size_t size = iccl_type_size(file->type), length = strlen(file->path);
    if (seen >= 4 && memcmp(start, "PK\3\4", 4) == 0)
        return REFUSE("%s is an archive, such as .npz; save one array with numpy.save", file->path);
    if (length > 4 && strcasecmp(file->path + length - 4, ".npy") == 0 && !file->header)
        return REFUSE("%s does not start as a .npy file does; rename it if it is raw data",
                      file->path);
    if (size > 1 && !file->header && is_text(start, seen))
        return REFUSE("%s is text; save the numbers in binary, raw or as .npy", file->path);
    if (bytes <= file->header)
        return REFUSE("%s has %zu bytes, and so nothing after a header of %zu", file->path, bytes,
                      file->header);
    if ((bytes - file->header) % size)
        return REFUSE("%s has %zu bytes of data, which is not a whole number of %s elements; check "
                      "-d and --data-header",
                      file->path, bytes - file->header, iccl_bench_type_name(file->type));
    file->count = (bytes - file->header) / size;
    return infinicclSuccess;
}

static infinicclResult_t describe(struct iccl_data_file *file, bool raw)
{
    char start[ICCL_NPY_HEADER_MAX + 1] = "";
    struct stat status;
    if (stat(file->path, &status) == 0 && !S_ISREG(status.st_mode))
        return REFUSE("%s is not a regular file", file->path);
    FILE *stream = fopen(file->path, "re");
    if (!stream)
        return REFUSE("cannot read %s: %m; every rank must see the data", file->path);
    size_t seen = fread(start, 1, ICCL_NPY_HEADER_MAX, stream), bytes = (size_t)status.st_size;
    fclose(stream);
    if (!seen)
        return REFUSE("%s is empty", file->path);
    if (!iccl_npy_has_magic(start, seen))
        return describe_raw(file, start, seen, bytes);
    if (raw)
        return REFUSE(
            "%s is a .npy file, which describes itself; leave out --data-header and --data-order",
            file->path);
    ICCL_TRY(iccl_npy_parse(start, seen, file));
    size_t present = (bytes - file->header) / iccl_type_size(file->type);
    if (present < file->count)
        return REFUSE("%s is cut short: its header promises %zu elements, and it has %zu",
                      file->path, file->count, present);
    return file->count ? infinicclSuccess : REFUSE("%s holds an empty array", file->path);
}

/* The last number in a name, or failing that its suffix: 3 for run7_rank03.f32 and for data.3. */
static long rank_in(const char *name)
{
    const char *dot = strrchr(name, '.'), *end = name + strlen(name);
    if (dot && dot[1 + strspn(dot + 1, "0123456789")])
        end = dot;
    while (end > name && !isdigit((unsigned char)end[-1]))
        end--;
    while (end > name && isdigit((unsigned char)end[-1]))
        end--;
    return *name != '.' && isdigit((unsigned char)*end) ? strtol(end, NULL, 10) : -1;
}

static infinicclResult_t list_folder(struct iccl_data *data, DIR *folder)
{
    const char *path = data->request.path;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long rank = rank_in(entry->d_name);
        if (rank < 0 || rank >= data->file_count)
            continue;
        if (data->files[rank].path)
            return REFUSE("both %s and %s/%s would be the file of rank %ld; keep one of them there",
                          data->files[rank].path, path, entry->d_name, rank);
        data->files[rank].path = lasting_text("%s/%s", path, entry->d_name);
    }
    for (int rank = 0; rank < data->file_count; rank++)
        if (!data->files[rank].path)
            return REFUSE("%s has no file for rank %d; the last number in a name is the rank, as "
                          "in rank%d.npy",
                          path, rank, rank);
    return infinicclSuccess;
}

static infinicclResult_t find_files(struct iccl_data *data, int ranks)
{
    DIR *folder = opendir(data->request.path);
    data->is_folder = folder;
    data->file_count = folder ? ranks : 1;
    data->files = zeroed(data->file_count, sizeof *data->files);
    if (!folder) {
        data->files->path = lasting_text("%s", data->request.path);
        return infinicclSuccess;
    }
    infinicclResult_t result = list_folder(data, folder);
    closedir(folder);
    return result;
}

static infinicclResult_t check_offsets(const struct iccl_data_request *request, int ranks, int type)
{
    if (request->offset_count > 1 && request->offset_count != ranks)
        return REFUSE("--data-offsets has %d values for %d ranks; give one for each, or one step",
                      request->offset_count, ranks);
    for (int i = 0; i < request->offset_count; i++)
        if (request->offsets[i] % iccl_type_size(type))
            return REFUSE("--data-offsets: %zu bytes is not a whole number of %s elements",
                          request->offsets[i], iccl_bench_type_name(type));
    return infinicclSuccess;
}

infinicclResult_t iccl_data_open(struct iccl_data *data, const struct iccl_data_request *request,
                                 int ranks, int *type, bool given)
{
    *data = (struct iccl_data){.request = *request};
    if (!request->path)
        return infinicclSuccess;
    ICCL_TRY(find_files(data, ranks));
    for (struct iccl_data_file *file = data->files; file < data->files + data->file_count; file++) {
        *file = (struct iccl_data_file){file->path, *type, request->header, 0, request->big_endian};
        ICCL_TRY(describe(file, request->raw));
        if ((int)file->type != *type && (given || file > data->files))
            return REFUSE("%s holds %s, but %s %s", file->path, iccl_bench_type_name(file->type),
                          given ? "the type asked for is" : "the file of rank 0 holds",
                          iccl_bench_type_name(*type));
        *type = file->type;
    }
    return check_offsets(request, ranks, *type);
}

void iccl_data_close(struct iccl_data *data)
{
    free(data->files);
}

/* The element of its file at which a rank's input starts. */
static size_t start_of(const struct iccl_data *data, const struct iccl_trial *trial, int rank)
{
    const struct iccl_data_request *request = &data->request;
    const struct iccl_collective *shape = &iccl_collectives[trial->call.id];
    size_t size = iccl_type_size(trial->call.type);
    if (request->offset_count)
        return (request->offset_count > 1 ? request->offsets[rank] : rank * request->offsets[0]) /
               size;
    if (data->is_folder || shape->from_root)
        return 0;
    return shape->send_blocks ? rank * iccl_trial_input_count(trial, rank)
                              : iccl_call_block(&trial->call, trial->side->ranks, rank, rank).first;
}

infinicclResult_t iccl_data_check(const struct iccl_data *data, const struct iccl_trial *trial)
{
    size_t size = iccl_type_size(trial->call.type);
    for (int rank = 0; data->files && rank < trial->side->ranks; rank++) {
        const struct iccl_data_file *file = &data->files[data->is_folder ? rank : 0];
        size_t start = start_of(data, trial, rank), count = iccl_trial_input_count(trial, rank);
        if (count && start + count > file->count)
            return REFUSE("%s is too short: it has %zu bytes of data, and at size %zu rank %d "
                          "needs %zu from offset %zu; ask for a smaller size%s",
                          file->path, file->count * size, iccl_trial_bytes(trial), rank,
                          count * size, start * size,
                          start ? ", or let the ranks overlap with --data-offsets" : "");
    }
    return infinicclSuccess;
}

static void reverse_each(char *elements, size_t count, size_t size)
{
    for (char *element = elements; element < elements + count * size; element += size) {
        for (char *low = element, *high = element + size - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

static void read_file(const struct iccl_data_file *file, size_t first, size_t count, void *out)
{
    size_t size = iccl_type_size(file->type);
    FILE *stream = fopen(file->path, "re");
    if (!stream || fseeko(stream, (off_t)(file->header + first * size), SEEK_SET) != 0 ||
        fread(out, size, count, stream) != count)
        errx(EXIT_FAILURE, "%s could not be read, or changed during the run", file->path);
    fclose(stream);
    if (file->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__))
        reverse_each(out, count, size);
}

void iccl_data_read(const struct iccl_data *data, const struct iccl_trial *trial, int rank,
                    size_t first, size_t count, void *out)
{
    const struct iccl_bench_call *call = &trial->call;
    if (data->files) {
        read_file(&data->files[data->is_folder ? rank : 0], start_of(data, trial, rank) + first,
                  count, out);
    } else if (data->request.shape != ICCL_SHAPE_EXACT) {
        iccl_shape_write(data->request.shape, call->type, rank, first, count, out);
    } else {
        infinicclRedOp_t op = iccl_collectives[call->id].reduces ? call->op : infinicclMax;
        struct iccl_pattern pattern = iccl_pattern_make(call->type, op, trial->side->ranks, 0);
        iccl_pattern_write(&pattern, rank, first, count, out);
    }
}
