/*
 * The one table of settings. It drives the options of srun, the ICCL_* variables and
 * infinicclCommSetOption. The plugin parses with it as root, so parsing opens nothing, allocates
 * nothing and bounds every length.
 */
#ifndef ICCL_SETTINGS_H
#define ICCL_SETTINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/util/error.h"

#define ICCL_SETTING_VALUE_MAX 1024 /* the longest value, with its NUL */

/* The address by which the launcher knows this node. The plugin sets it. */
#define ICCL_NODE_ADDRESS "ICCL_NODE_ADDRESS"

/* In the order of the table's choices. */
enum iccl_backend_id {
    ICCL_BACKEND_AUTO,
    ICCL_BACKEND_NATIVE,
    ICCL_BACKEND_OMPI,
    ICCL_BACKEND_MPICH,
    ICCL_BACKEND_NCCL,
    ICCL_BACKEND_MCCL,
    ICCL_BACKEND_RCCL,
    ICCL_BACKEND_CNCL,
    ICCL_BACKEND_HYBRID,
    ICCL_BACKENDS
};

enum iccl_device_id {
    ICCL_DEVICE_AUTO,
    ICCL_DEVICE_CPU,
    ICCL_DEVICE_NVIDIA,
    ICCL_DEVICE_ILUVATAR,
    ICCL_DEVICE_METAX,
    ICCL_DEVICE_MOORE,
    ICCL_DEVICE_CAMBRICON,
    ICCL_DEVICE_HYGON,
    ICCL_DEVICE_AMD,
    ICCL_DEVICES
};

enum iccl_transport_id { ICCL_TRANSPORT_AUTO, ICCL_TRANSPORT_TCP, ICCL_TRANSPORT_UCX };

enum iccl_compress_when { ICCL_COMPRESS_AUTO, ICCL_COMPRESS_ALWAYS, ICCL_COMPRESS_EVERYWHERE };

enum iccl_compress_calls { ICCL_COMPRESS_SUMS, ICCL_COMPRESS_ALL };

enum iccl_mismatch { ICCL_MISMATCH_WAIT, ICCL_MISMATCH_DEFER };

/* Bits. A choice's place in the table is its value, so `both` comes before `torch`. */
enum iccl_intercept {
    ICCL_INTERCEPT_MPI = 1,
    ICCL_INTERCEPT_NCCL = 2,
    ICCL_INTERCEPT_PRELOADED = ICCL_INTERCEPT_MPI | ICCL_INTERCEPT_NCCL,
    ICCL_INTERCEPT_TORCH = 4,
};

/* As the options spell them. */
extern const char *const iccl_backend_names[ICCL_BACKENDS + 1];
extern const char *const iccl_device_names[ICCL_DEVICES + 1];

struct iccl_settings {
    int backend;                              /* enum iccl_backend_id */
    int device;                               /* enum iccl_device_id */
    char ccl_library[ICCL_SETTING_VALUE_MAX]; /* a file or a prefix; "auto" searches */
    int kernels;
    char config[ICCL_SETTING_VALUE_MAX]; /* a cluster.yaml, or "none"; for launchers only */
    int bind;                            /* 0 for none */
    char net[ICCL_SETTING_VALUE_MAX];    /* "auto", "a,b" or "^a,b"; see iccl_settings_allow_net */
    int transport;                       /* enum iccl_transport_id */
    uint64_t timeout;                    /* nanoseconds; 0 is never */
    int survive;
    int deterministic;
    int mismatch;                          /* enum iccl_mismatch */
    char tuning[ICCL_SETTING_VALUE_MAX];   /* a file, see common/settings/tuning.h; or "none" */
    char compress[ICCL_SETTING_VALUE_MAX]; /* see common/settings/compress.h */
    int compress_calls;                    /* enum iccl_compress_calls */
    bool chose_compress_calls;             /* with infinicclCommSetOption */
    int compress_when;                     /* enum iccl_compress_when */
    int intercept;                         /* of enum iccl_intercept */
    char profile[ICCL_SETTING_VALUE_MAX];  /* a folder, or "none" */
    char monitor[ICCL_SETTING_VALUE_MAX]; /* "none", or sources in lower case with commas between */
    uint64_t monitor_interval;            /* nanoseconds */
    int log;                              /* enum iccl_log_level */
};

enum iccl_setting_flags {
    ICCL_SETTING_AGREED = 1,   /* all ranks of a communicator must have the same value */
    ICCL_SETTING_PER_COMM = 2, /* infinicclCommSetOption may change it */
};

struct iccl_setting_type;

struct iccl_setting {
    const char *name;     /* "timeout" is the option --iccl-timeout */
    const char *variable; /* "ICCL_TIMEOUT" */
    const char *argument; /* a word for the value in --help */
    const char *fallback; /* the default, as a user would type it */
    const char *help;
    const struct iccl_setting_type *type;
    const char *const *choices; /* NULL-terminated, if the value is made of such words */
    size_t offset;              /* of the field in struct iccl_settings */
    unsigned flags;
};

extern const struct iccl_setting iccl_setting_table[];
extern const size_t iccl_setting_count;

/* NULL if there is no such setting. */
const struct iccl_setting *iccl_setting_find(const char *name);

/*
 * Stores `text` in the setting's field. A bad value is InvalidArgument and changes nothing; the
 * message quotes it and lists the valid ones, and the caller says where it came from.
 */
infinicclResult_t iccl_setting_parse(const struct iccl_setting *setting, const char *text,
                                     struct iccl_settings *settings);

/* The value in the one spelling that equal values share. */
void iccl_setting_format(const struct iccl_setting *setting, const struct iccl_settings *settings,
                         char text[ICCL_SETTING_VALUE_MAX]);

void iccl_settings_default(struct iccl_settings *settings);

/* The defaults, then each ICCL_* variable that is set and not empty. */
infinicclResult_t iccl_settings_load(struct iccl_settings *settings);

/* Refuses values that are valid one by one, but not together. */
infinicclResult_t iccl_settings_check(const struct iccl_settings *settings);
/* The same for a codec that has turned out to be lossy, as only loading tells of a plugin. */
infinicclResult_t iccl_settings_check_lossy(const struct iccl_settings *settings);

/* For launchers, which need no other setting: the bits of enum iccl_intercept in `text`. */
infinicclResult_t iccl_settings_parse_intercept(const char *text, int *intercept);

/* Whether `compress` names a codec. */
bool iccl_settings_compress(const struct iccl_settings *settings);

/* Whether `net` lets us use an interface ("eth0") or an adapter's port ("mlx5_0:1"). */
bool iccl_settings_allow_net(const struct iccl_settings *settings, const char *device);

/* Whether `net` lists what to use, so that even a loopback interface is meant. */
bool iccl_settings_net_is_explicit(const struct iccl_settings *settings);

#endif
