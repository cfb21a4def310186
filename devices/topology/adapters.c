#include "devices/topology/adapters.h"

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/text.h"

#define LINE_MAX_BYTES 64
#define PORT_ACTIVE 4

static const char *read_line(const char *port, const char *name, char line[LINE_MAX_BYTES])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", port, name);
    FILE *file = fopen(path, "re");
    if (!file || !fgets(line, LINE_MAX_BYTES, file))
        *line = '\0';
    if (file)
        fclose(file);
    return line;
}

/* Higher is better; -1 for a port that is not up. The files read "4: ACTIVE" and "200 Gb/sec". */
static long grade_port(const char *port)
{
    char line[LINE_MAX_BYTES];
    if (strtol(read_line(port, "state", line), NULL, 10) != PORT_ACTIVE)
        return -1;
    long rate = strtol(read_line(port, "rate", line), NULL, 10);
    return rate + (strstr(read_line(port, "link_layer", line), "InfiniBand") ? 1L << 20 : 0);
}

static void find_ports(const char *folder, glob_t *ports)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*/ports/*", folder);
    *ports = (glob_t){0};
    glob(pattern, 0, NULL, ports);
}

/* From "mlx5_0/ports/1". Returns the length of the adapter's own name. */
static int name_port(const char *port, char name[ICCL_ADAPTER_NAME_MAX])
{
    int length = (int)strcspn(port, "/");
    snprintf(name, ICCL_ADAPTER_NAME_MAX, "%.*s:%s", length, port, strrchr(port, '/') + 1);
    return length;
}

/* False for an adapter made of software, which has no place in the machine. */
static bool describe_port(const char *port, size_t skip, struct iccl_adapter *adapter)
{
    int length = name_port(port + skip, adapter->name);
    char link[PATH_MAX], device[PATH_MAX];
    snprintf(link, sizeof link, "%.*s/device", (int)skip + length, port);
    return realpath(link, device) && iccl_pci_parse(basename(device), &adapter->address);
}

void iccl_adapters_name(const char *folder, const struct iccl_settings *settings, bool active,
                        char names[ICCL_ADAPTER_LIST_MAX])
{
    glob_t ports;
    find_ports(folder, &ports);
    *names = '\0';
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        char name[ICCL_ADAPTER_NAME_MAX];
        name_port(ports.gl_pathv[i] + strlen(folder) + 1, name);
        if (iccl_settings_allow_net(settings, name) &&
            (grade_port(ports.gl_pathv[i]) >= 0) == active)
            iccl_text_append(names, ICCL_ADAPTER_LIST_MAX, "%s%s", *names ? "," : "", name);
    }
    globfree(&ports);
}

void iccl_adapters_list(const char *folder, const struct iccl_settings *settings,
                        struct iccl_adapters *adapters)
{
    glob_t ports;
    find_ports(folder, &ports);
    adapters->count = 0;
    long best = 0;
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        struct iccl_adapter adapter;
        if (!describe_port(ports.gl_pathv[i], strlen(folder) + 1, &adapter) ||
            !iccl_settings_allow_net(settings, adapter.name))
            continue;
        long grade = grade_port(ports.gl_pathv[i]);
        if (grade > best) {
            best = grade;
            adapters->count = 0;
        }
        if (grade == best && adapters->count < ICCL_ADAPTERS_MAX)
            adapters->list[adapters->count++] = adapter;
    }
    globfree(&ports);
}

void iccl_adapters_deal(const char *near, int position, int rivals, char *share, size_t capacity)
{
    int count = 1;
    for (const char *at = near; *at; at++)
        count += *at == ',';
    int hands = rivals < count ? rivals : count;
    *share = '\0';
    for (int i = 0, taken = 0; *near && taken < ICCL_RAILS; i++) {
        int length = (int)strcspn(near, ",");
        if (i % hands == position % hands)
            iccl_text_append(share, capacity, "%s%.*s", taken++ ? "," : "", length, near);
        near += length + (near[length] == ',');
    }
}
