/* Prints what each named vendor gives: its name, the count, and each device's PCI address. */
#include <stdio.h>
#include <string.h>

#include "lib/registry.h"

static infinicclResult_t probe(enum iccl_device_id id)
{
    const struct iccl_device *device;
    ICCL_TRY(iccl_registry_open_device(id, &device));
    printf("%s %d", iccl_device_names[device->id], device->count);
    for (int index = 0; index < device->count; index++) {
        char bus_id[ICCL_BUS_ID_MAX];
        ICCL_TRY(device->ops->bus_id(device, index, bus_id));
        printf(" %s", bus_id);
    }
    puts("");
    return infinicclSuccess;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        for (enum iccl_device_id id = 0; id < ICCL_DEVICES; id++)
            if (strcmp(argv[i], iccl_device_names[id]) == 0 && probe(id) != infinicclSuccess)
                puts(iccl_error_message());
    return 0;
}
