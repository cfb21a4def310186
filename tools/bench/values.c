#include "tools/bench/values.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"
#include "common/util/types.h"
#include "tools/bench/call.h"
#include "tools/bench/pattern.h"

#define REFUSE(...) iccl_fail(infinicclInvalidArgument, __VA_ARGS__)

infinicclResult_t iccl_value_int(const char *text, int low, int high, int *value)
{
    if (!iccl_text_to_int(text, low, high, value))
        return REFUSE("'%s' is not a whole number from %d to %d", text, low, high);
    return infinicclSuccess;
}

infinicclResult_t iccl_value_size(const char *text, size_t *size)
{
    static const char units[] = "KMG";
    const unsigned long long limit = 1ULL << 40;
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*text) || end[unit != NULL] || number > limit >> shift)
        return REFUSE(
            "'%s' is not a size; use a whole number of bytes, or one with K, M or G, up to 1024G",
            text);
    *size = number << shift;
    return infinicclSuccess;
}

infinicclResult_t iccl_value_bandwidth(const char *text, double *bandwidth)
{
    char *unit;
    double number = strtod(text, &unit);
    *bandwidth = !*unit                          ? number
                 : strcasecmp(unit, "Gbit") == 0 ? number / 8
                 : strcasecmp(unit, "Mbit") == 0 ? number / 8000
                                                 : 0;
    if (!isfinite(*bandwidth) || *bandwidth <= 0)
        return REFUSE("'%s' is not a bandwidth; use GB/s above 0, as in 12.5, or bits, as in "
                      "100Gbit or 500Mbit",
                      text);
    return infinicclSuccess;
}

struct list {
    const char *what;
    const char *const *names;
    int count;
    bool has_all;
};

static infinicclResult_t find(struct list list, const char *text, int *index)
{
    char valid[ICCL_MESSAGE_MAX] = "";
    for (*index = 0; *index < list.count; ++*index) {
        if (strcasecmp(text, list.names[*index]) == 0)
            return infinicclSuccess;
        iccl_text_append(valid, sizeof valid, "%s%s", *index ? ", " : "", list.names[*index]);
    }
    *index = ICCL_BENCH_ALL;
    if (list.has_all && strcasecmp(text, "all") == 0)
        return infinicclSuccess;
    return REFUSE("'%s' is not %s; use one of: %s%s", text, list.what, valid,
                  list.has_all ? ", all" : "");
}

static infinicclResult_t find_collective(const char *what, int count, const char *text, int *index)
{
    const char *names[ICCL_BENCH_COLLECTIVES];
    for (int id = 0; id < ICCL_BENCH_COLLECTIVES; id++)
        names[id] = iccl_collectives[id].name;
    /* nccl-tests spells these so. */
    const char *ours = strcasecmp(text, "alltoall") == 0    ? "all_to_all"
                       : strcasecmp(text, "alltoallv") == 0 ? "all_to_all_v"
                                                            : text;
    return find((struct list){what, names, count, false}, ours, index);
}

static infinicclResult_t find_type(bool has_all, const char *text, int *type)
{
    for (int i = 0; i < ICCL_TYPES; i++)
        if (strcasecmp(text, iccl_type_name(iccl_type_at(i))) == 0)
            text = iccl_bench_type_names[i];
    ICCL_TRY(find((struct list){"a type", iccl_bench_type_names, ICCL_TYPES, has_all}, text, type));
    if (*type != ICCL_BENCH_ALL)
        *type = (int)iccl_type_at(*type);
    return infinicclSuccess;
}

infinicclResult_t iccl_value_name(enum iccl_names names, const char *text, int *index)
{
    static const char *const memories[] = {"auto", "host", "device"};
    static const char *const orders[] = {"little", "big"};
    static const char *const launchers[] = {"auto", "local", "slurm"};
    static const char *const switches[] = {"no", "yes", "false", "true", "off", "on"};
    switch (names) {
    case ICCL_NAMES_LAUNCHER:
        return find((struct list){"a launcher", launchers, 3, false}, text, index);
    case ICCL_NAMES_SWITCH:
        return find((struct list){"yes or no", switches, 6, false}, text, index);
    case ICCL_NAMES_COLLECTIVE:
        return find_collective("a collective", ICCL_BENCH_COLLECTIVES, text, index);
    case ICCL_NAMES_GRID:
        return find_collective("a collective of the grid", ICCL_BENCH_GRID_COLLECTIVES, text,
                               index);
    case ICCL_NAMES_OPS:
        return find((struct list){"an op", iccl_bench_op_names, ICCL_OPS, true}, text, index);
    case ICCL_NAMES_MEMORY:
        return find((struct list){"a kind of memory", memories, 3, false}, text, index);
    case ICCL_NAMES_SHAPE:
        return find((struct list){"a pattern", iccl_shape_names, ICCL_SHAPES, false}, text, index);
    case ICCL_NAMES_ORDER:
        return find((struct list){"a byte order", orders, 2, false}, text, index);
    default:
        return find_type(names == ICCL_NAMES_TYPES, text, index);
    }
}
