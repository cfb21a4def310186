#include "backends/native/ucx/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/log.h"
#include "common/util/text.h"
#include "common/util/thread.h"
#include "config.h"

struct iccl_ucx_functions iccl_ucp;
_Thread_local struct iccl_ucx *iccl_ucx_caller;

static char load_error[256];

static ucs_log_func_rc_t intercept(const char *file, unsigned line, const char *function,
                                   ucs_log_level_t level,
                                   const ucs_log_component_config_t *component, const char *format,
                                   va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    if (!iccl_ucx_caller)
        return UCS_LOG_FUNC_RC_CONTINUE;
    /* UCX warns of our settings for transports that it does not use, and of pings to the dead. */
    const bool is_ours = level == UCS_LOG_LEVEL_WARN &&
                         (iccl_ucx_caller->is_closing || strstr(format, "invalid configuration"));
    if (level != UCS_LOG_LEVEL_ERROR && !is_ours)
        return UCS_LOG_FUNC_RC_CONTINUE;
    char text[ICCL_MESSAGE_MAX];
    vsnprintf(text, sizeof text, format, arguments);
    iccl_log(ICCL_LOG_DEBUG, "UCX: %s", text);
    if (strstr(text, "(ulimit -l)"))
        iccl_ucx_caller->low_limit = "ulimit -l";
    else if (strstr(text, "(ulimit -n)") || strstr(text, "Too many open files"))
        iccl_ucx_caller->low_limit = "ulimit -n";
    return getenv("UCX_LOG_LEVEL") ? UCS_LOG_FUNC_RC_CONTINUE : UCS_LOG_FUNC_RC_STOP;
}

static void load(void)
{
    /* Loading UCX takes these signals over. They belong to the program. */
    static const int signals[] = {SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV};
    struct sigaction actions[ICCL_LENGTH(signals)];
    for (size_t i = 0; i < ICCL_LENGTH(signals); i++)
        sigaction(signals[i], NULL, &actions[i]);
    struct iccl_signal_guard guard;
    iccl_signals_block(&guard);
    /* By name first: a process whose MPI or library path has chosen a UCX must keep to that one. */
    void *library = dlopen("libucp.so.0", RTLD_NOW | RTLD_NOLOAD);
    if (!library && getenv("LD_LIBRARY_PATH"))
        library = dlopen("libucp.so.0", RTLD_NOW);
    if (!library)
        library = dlopen(UCX_LIBDIR "/libucp.so.0", RTLD_NOW);
    iccl_signals_restore(&guard);
    for (size_t i = 0; i < ICCL_LENGTH(signals); i++)
        sigaction(signals[i], &actions[i], NULL);

    bool whole = library;
#define X(name) whole = whole && (*(void **)&iccl_ucp.name = dlsym(library, #name));
    ICCL_UCX_FUNCTIONS(X)
#undef X
    if (!whole)
        snprintf(load_error, sizeof load_error, "%s", dlerror());
    else
        iccl_ucp.ucs_log_push_handler(intercept);
}

/* The user's own variable wins. */
static void prefer(ucp_config_t *config, const char *variable, size_t prefix, const char *value)
{
    if (!getenv(variable))
        iccl_ucp.ucp_config_modify(config, variable + prefix, value);
}

static bool is_before(unsigned release)
{
    unsigned major, minor, patch;
    iccl_ucp.ucp_get_version(&major, &minor, &patch);
    return major == 1 && minor < release;
}

static void configure_tcp(ucp_config_t *config)
{
    /* A transport's setting is named without the transport before UCX 1.17, and with it since. */
    size_t prefix = strlen(is_before(17) ? "UCX_TCP_" : "UCX_");
    /* A connect that blocks would sit out a cut link past our time-out. */
    prefer(config, "UCX_TCP_CONN_NB", prefix, "y");
    prefer(config, "UCX_TCP_TX_SEG_SIZE", prefix, "65K"); /* an eager fragment and its headers */
    prefer(config, "UCX_TCP_RX_SEG_SIZE", prefix, "256K");
}

ucs_status_t iccl_ucx_open_context(const char *devices, ucp_context_h *context)
{
    ucp_config_t *config;
    ucs_status_t status = iccl_ucp.ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    if (devices)
        iccl_ucp.ucp_config_modify(config, "NET_DEVICES", devices);
    prefer(config, "UCX_WARN_INVALID_CONFIG", strlen("UCX_"), "n");
    /* We have our own shared memory, and UCX's leaves files and segments behind a killed job. */
    prefer(config, "UCX_TLS", strlen("UCX_"), "^sm");
    /* TCP shows us who is alive. When a handshake times out, UCX aborts the process. */
    prefer(config, "UCX_KEEPALIVE_INTERVAL", strlen("UCX_"), "inf");
    prefer(config, "UCX_UD_TIMEOUT", strlen("UCX_"), "525600m");
    configure_tcp(config);

    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    status = iccl_ucp.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, config, context);
    iccl_ucp.ucp_config_release(config);
    return status;
}

infinicclResult_t iccl_ucx_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_error)
        return iccl_fail(infinicclSystemError, "UCX 1.12 or later does not load: %s", load_error);
    return infinicclSuccess;
}

/*
 * Before 1.14 only its printed reports say what UCX has chosen. `pattern` takes "transport/device"
 * from a line. In an endpoint's report the number of a path follows that, after a dot.
 */
static bool list_matches(char *report, const char *pattern, bool has_path,
                         char list[ICCL_UCX_TEXT_MAX])
{
    bool has_rdma = false;
    *list = '\0';
    for (char *rest = report, name[64]; rest;) {
        if (sscanf(strsep(&rest, "\n"), pattern, name) != 1)
            continue;
        if (has_path && strrchr(name, '.'))
            *strrchr(name, '.') = '\0';
        /* An adapter's port is "mlx5_0:1". What is neither that nor TCP stays inside the node. */
        const bool is_tcp = strncmp(name, "tcp/", strlen("tcp/")) == 0;
        const bool is_rdma = !is_tcp && strchr(name, ':');
        has_rdma |= is_rdma;
        if ((is_tcp || is_rdma) && !strstr(list, name))
            iccl_text_append(list, ICCL_UCX_TEXT_MAX, "%s%s", *list ? "," : "", name);
    }
    free(report);
    return has_rdma;
}

bool iccl_ucx_list_resources(ucp_context_h context, char list[ICCL_UCX_TEXT_MAX])
{
    char *report = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&report, &bytes);
    if (stream) {
        iccl_ucp.ucp_context_print_info(context, stream);
        fclose(stream);
    }
    return list_matches(report, "# resource %*d : md %*d dev %*d flags %*s %63s", false, list);
}

bool iccl_ucx_list_lanes(ucp_ep_h endpoint, char list[ICCL_UCX_TEXT_MAX])
{
    char *report = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&report, &bytes);
    if (stream) {
        iccl_ucp.ucp_ep_print_info(endpoint, stream);
        fclose(stream);
    }
    return list_matches(report, "# lane[%*d]: %*d:%63s", true, list);
}
