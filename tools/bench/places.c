#include "tools/bench/places.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/settings/task.h"
#include "tools/common/heap.h"

struct rank_place {
    char host[HOST_NAME_MAX + 1];
    char cpus[128];
};

static struct rank_place find_place(void)
{
    struct rank_place place = {"", "unknown"};
    iccl_task_node_name(place.host, sizeof place.host);
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return place;
    for (char line[512]; fgets(line, sizeof line, status);)
        sscanf(line, "Cpus_allowed_list: %127s", place.cpus);
    fclose(status);
    return place;
}

json_t *iccl_places_gather(const struct iccl_side *side)
{
    struct rank_place mine = find_place(), *all = zeroed(side->ranks, sizeof *all);
    side->share(&mine, all, sizeof mine);
    json_t *places = json_array();
    for (struct rank_place *place = all; place < all + side->ranks; place++)
        json_array_append_new(places,
                              json_pack("{ss ss}", "host", place->host, "cpus", place->cpus));
    free(all);
    return places;
}
