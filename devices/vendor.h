/* How a vendor's runtime is recognised, found and loaded. */
#ifndef ICCL_DEVICES_VENDOR_H
#define ICCL_DEVICES_VENDOR_H

#include "devices/device.h"

/* Each list ends at its first NULL. */
struct iccl_vendor {
    enum iccl_device_id id;
    const char *libraries[5]; /* the runtime's file names, the preferred one first */
    const char *variables[5]; /* that may name the SDK's folder */
    const char *visible[4];   /* those that hide devices, in the order in which they apply */
    const char *usual_root;
    const char *nodes[3];   /* patterns; a match shows that the driver runs, */
    const char *rival_node; /* unless this one is there too */
    /* Whether a library is this vendor's, where another vendor uses the same names. May be NULL. */
    bool (*recognise)(void *library, const char *path);
    /*
     * Sets ops, count, version and flags. A runtime that sees no device is no failure. One that is
     * too new for the driver is NotSupported.
     */
    infinicclResult_t (*open)(const struct iccl_vendor *vendor, void *library,
                              struct iccl_device **device);
    const void *dialect; /* for `open` */
};

extern const struct iccl_device iccl_cpu;
extern const struct iccl_vendor iccl_nvidia, iccl_iluvatar, iccl_metax, iccl_moore, iccl_cambricon,
    iccl_hygon, iccl_amd;

/* The runtime, if it loads and sees a device. Only the first call for a vendor does any work. */
infinicclResult_t iccl_vendor_open(const struct iccl_vendor *vendor,
                                   const struct iccl_device **device);

/*
 * The first of `vendors` that has a device, or the CPU. Loads nothing for a vendor that has neither
 * a device node nor a variable set.
 */
const struct iccl_device *iccl_vendor_detect(const struct iccl_vendor *const *vendors,
                                             size_t count);

/* For `open`: stores the address of `prefix` + `name` in the function pointer at `function`. */
infinicclResult_t iccl_vendor_bind(void *library, const char *prefix, const char *name,
                                   void *function);

/* Rewrites a PCI address as a runtime gives it into the one spelling of device.h. */
infinicclResult_t iccl_vendor_bus_id(const char *text, char id[ICCL_BUS_ID_MAX]);

#endif
