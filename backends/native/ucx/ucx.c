#include "backends/native/ucx/ucx.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util/thread.h"
#include "config.h"

struct iccl_ucx_functions iccl_ucx;

static char load_error[256];

/* UCX prints this for each try to connect to a rank that has gone. Our own message names it. */
static ucs_log_func_rc_t hush(const char *file, unsigned line, const char *function,
                              ucs_log_level_t level, const ucs_log_component_config_t *component,
                              const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)level, (void)component, (void)arguments;
    return strstr(format, "connection establishment for socket") ? UCS_LOG_FUNC_RC_STOP
                                                                 : UCS_LOG_FUNC_RC_CONTINUE;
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
#define X(name) whole = whole && (*(void **)&iccl_ucx.name = dlsym(library, #name));
    ICCL_UCX_FUNCTIONS(X)
#undef X
    if (!whole)
        snprintf(load_error, sizeof load_error, "%s", dlerror());
    else if (!getenv("UCX_LOG_LEVEL"))
        iccl_ucx.ucs_log_push_handler(hush);
}

/* The user's own variable wins. */
static void prefer(ucp_config_t *config, const char *variable, size_t prefix, const char *value)
{
    if (!getenv(variable))
        iccl_ucx.ucp_config_modify(config, variable + prefix, value);
}

static void configure_tcp(ucp_config_t *config)
{
    /* A transport's setting is named without the transport before UCX 1.17, and with it since. */
    unsigned major, minor, patch;
    iccl_ucx.ucp_get_version(&major, &minor, &patch);
    size_t prefix = strlen(major == 1 && minor < 17 ? "UCX_TCP_" : "UCX_");
    /* A connect that blocks would sit out a cut link past our time-out. */
    prefer(config, "UCX_TCP_CONN_NB", prefix, "y");
    prefer(config, "UCX_TCP_TX_SEG_SIZE", prefix, "65K"); /* an eager fragment and its headers */
    prefer(config, "UCX_TCP_RX_SEG_SIZE", prefix, "256K");
}

/* UCX warns of settings for a transport that it does not use. */
static bool uses_tcp(const char *devices)
{
    const char *transports = getenv("UCX_TLS");
    if (transports && strcmp(transports, "all") != 0 &&
        !strstr(transports, "tcp") != (*transports == '^'))
        return false;
    if (!devices)
        devices = getenv("UCX_NET_DEVICES");
    const char *last = devices ? strrchr(devices, ',') : NULL;
    return !devices || !strchr(last ? last : devices, ':');
}

static ucs_status_t open_context(struct iccl_ucx_worker *ucx, const char *devices)
{
    ucp_config_t *config;
    ucs_status_t status = iccl_ucx.ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    if (devices)
        iccl_ucx.ucp_config_modify(config, "NET_DEVICES", devices);
    prefer(config, "UCX_WARN_INVALID_CONFIG", strlen("UCX_"), "n");
    /* We have our own shared memory, and UCX's leaves files and segments behind a killed job. */
    prefer(config, "UCX_TLS", strlen("UCX_"), "^sm");
    if (uses_tcp(devices))
        configure_tcp(config);

    ucx->only_tcp = devices && !strchr(devices, ':');

    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP};
    status =
        iccl_ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, config, &ucx->context);
    iccl_ucx.ucp_config_release(config);
    return status;
}

infinicclResult_t iccl_ucx_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_error)
        return iccl_fail(infinicclSystemError,
                         "a job on several nodes needs UCX 1.12 or later, which does not load: %s",
                         load_error);
    return infinicclSuccess;
}

infinicclResult_t iccl_ucx_open(struct iccl_ucx_worker *ucx, const char *devices,
                                ucp_am_recv_callback_t receive, void *argument)
{
    ICCL_TRY(iccl_ucx_load());
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                  .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = receive,
        .arg = argument};
    struct iccl_signal_guard guard;
    iccl_signals_block(&guard);
    ucs_status_t status = open_context(ucx, devices);
    if (status == UCS_OK)
        status = iccl_ucx.ucp_worker_create(ucx->context, &params, &ucx->worker);
    iccl_signals_restore(&guard);
    if (status != UCS_OK || iccl_ucx.ucp_worker_get_efd(ucx->worker, &ucx->events) != UCS_OK)
        ucx->events = -1;
    if (status == UCS_OK)
        status = iccl_ucx.ucp_worker_set_am_recv_handler(ucx->worker, &handler);
    if (status == UCS_OK)
        status = iccl_ucx.ucp_worker_get_address(ucx->worker, &ucx->address, &ucx->address_bytes);
    if (status != UCS_OK)
        return iccl_fail(infinicclSystemError,
                         "UCX cannot start on %s: %s; compare --iccl-net with `ucx_info -d`",
                         devices ? devices : "the devices in UCX_NET_DEVICES",
                         iccl_ucx.ucs_status_string(status));
    return infinicclSuccess;
}

void iccl_ucx_close(struct iccl_ucx_worker *ucx)
{
    if (ucx->address)
        iccl_ucx.ucp_worker_release_address(ucx->worker, ucx->address);
    if (ucx->worker)
        iccl_ucx.ucp_worker_destroy(ucx->worker);
    if (ucx->context)
        iccl_ucx.ucp_cleanup(ucx->context);
    *ucx = (struct iccl_ucx_worker){0};
}

ucs_status_t iccl_ucx_test(ucs_status_ptr_t *request)
{
    ucs_status_t status = UCS_PTR_STATUS(*request);
    if (UCS_PTR_IS_PTR(*request)) {
        status = iccl_ucx.ucp_request_check_status(*request);
        if (status == UCS_INPROGRESS)
            return status;
        iccl_ucx.ucp_request_free(*request);
    }
    *request = NULL;
    return status;
}
