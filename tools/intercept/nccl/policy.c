#include "tools/intercept/nccl/policy.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/settings/compress.h"
#include "common/util/log.h"
#include "common/util/text.h"

static struct iccl_settings settings;
static char bad_setting[ICCL_MESSAGE_MAX];
static char asked[ICCL_MESSAGE_MAX / 2]; /* the options that make us route */
static bool has_backend, has_codec, is_lossy;

static atomic_bool told[ICCL_NCCL_NOTICES];
static atomic_bool accounted; /* a call was routed, or a notice has said why none is */
static _Atomic pid_t speaker; /* 0 until a first communicator; -1 if its rank was not 0 */

/* One by one, so that a bad setting of another kind leaves this rank in step with the others. */
static void read_setting(const char *name)
{
    const struct iccl_setting *setting = iccl_setting_find(name);
    const char *text = getenv(setting->variable);
    if (text && *text && iccl_setting_parse(setting, text, &settings) != infinicclSuccess)
        snprintf(bad_setting, sizeof bad_setting, "%s: %.700s", setting->variable,
                 iccl_error_message());
}

static void add_option(bool is_set, const char *name, const char *value)
{
    if (is_set)
        iccl_text_append(asked, sizeof asked, "%s--iccl-%s=%s", *asked ? " " : "", name, value);
}

bool iccl_nccl_policy_start(void)
{
    static const char *const deciding[] = {"backend", "deterministic", "compress", "compress-calls",
                                           "compress-when"};
    if (iccl_settings_load(&settings) != infinicclSuccess)
        for (size_t i = 0; i < ICCL_LENGTH(deciding); i++)
            read_setting(deciding[i]);
    iccl_log_set_level(settings.log);
    struct iccl_compress codec;
    iccl_compress_parse(settings.compress, &codec);
    has_codec = codec.id != ICCL_CODEC_NONE;
    /* Only loading a plugin tells what it is, so it gets all calls and libinfiniccl chooses. */
    is_lossy = iccl_codec_may_be_lossy(codec.id) && codec.id != ICCL_CODEC_PLUGIN;
    has_backend = settings.backend != ICCL_BACKEND_AUTO && settings.backend != ICCL_BACKEND_NCCL &&
                  settings.backend != ICCL_BACKEND_RCCL;
    add_option(has_backend, "backend", iccl_backend_names[settings.backend]);
    add_option(settings.deterministic, "deterministic", "yes");
    add_option(has_codec, "compress", settings.compress);
    return *asked || *bad_setting;
}

const struct iccl_settings *iccl_nccl_policy_settings(void)
{
    return &settings;
}

infinicclResult_t iccl_nccl_policy_check(void)
{
    return *bad_setting ? iccl_fail(infinicclInvalidArgument, "%s", bad_setting) : infinicclSuccess;
}

bool iccl_nccl_policy_insists(void)
{
    return has_backend || settings.deterministic;
}

bool iccl_nccl_policy_needs_nodes(void)
{
    return !iccl_nccl_policy_insists() && settings.compress_when != ICCL_COMPRESS_EVERYWHERE;
}

static bool depends_on_order(const struct iccl_nccl_call *call)
{
    return iccl_kind_reduces(call->kind) && iccl_type_is_float(call->type) &&
           call->op != infinicclMax && call->op != infinicclMin;
}

static bool codec_applies(const struct iccl_nccl_call *call)
{
    if (!has_codec || (settings.compress_when == ICCL_COMPRESS_AUTO &&
                       iccl_nccl_call_bytes(call) < ICCL_COMPRESS_LEAST_BYTES))
        return false;
    if (!is_lossy)
        return true;
    if (!iccl_type_is_float(call->type) || iccl_type_is_float8(call->type) ||
        call->op == infinicclProd)
        return false;
    return settings.compress_calls == ICCL_COMPRESS_ALL || depends_on_order(call);
}

bool iccl_nccl_policy_forbids_nccl(const struct iccl_nccl_call *call)
{
    return settings.deterministic && depends_on_order(call);
}

/* What we lack to run it, or NULL. */
static const char *find_foreign(const struct iccl_nccl_call *call)
{
    if (call->op >= infinicclNumOps)
        return "an op from ncclRedOpCreatePreMulSum";
    if (call->has_launch_event)
        return "a launchCompletionEvent";
    /* AMD's GPUs have two sets of 8-bit floats. */
    if (!call->has_type ||
        (iccl_type_is_float8(call->type) && iccl_kind_reduces(call->kind) && iccl_nccl_is_rccl()))
        return "a type that libinfiniccl lacks";
    return NULL;
}

bool iccl_nccl_policy_takes(const struct iccl_nccl_call *call, int rank)
{
    if (!iccl_kind_is_collective(call->kind) || !call->count)
        return false;
    if (call->has_type && !has_backend && !iccl_nccl_policy_forbids_nccl(call) &&
        !codec_applies(call))
        return false;
    const char *foreign = find_foreign(call);
    if (foreign)
        iccl_nccl_policy_tell(ICCL_NCCL_FOREIGN_CALL, rank,
                              "%s with %s: NCCL runs such calls, in its own order",
                              call->function->name, foreign);
    return !foreign;
}

void iccl_nccl_policy_tell(enum iccl_nccl_notice notice, int rank, const char *why, ...)
{
    accounted = true;
    if (rank != 0 || atomic_exchange(&told[notice], true))
        return;
    char text[ICCL_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, why);
    vsnprintf(text, sizeof text, why, arguments);
    va_end(arguments);
    iccl_log(ICCL_LOG_WARN, "%s does not apply to %s", asked, text);
}

void iccl_nccl_policy_note_comm(int rank)
{
    atomic_compare_exchange_strong(&speaker, &(pid_t){0}, rank == 0 ? getpid() : -1);
}

void iccl_nccl_policy_note_routed(void)
{
    accounted = true;
}

__attribute__((destructor)) void iccl_nccl_policy_conclude(void)
{
    /* Its rank is unknown then, so the step's first task speaks. */
    if (*asked && !speaker && iccl_nccl_was_bypassed() &&
        !iccl_text_to_int(getenv("SLURM_PROCID"), 1, INT32_MAX, &(int){0}))
        iccl_nccl_policy_tell(
            ICCL_NCCL_NOTHING_ROUTED, 0,
            "this process, which has used NCCL without a collective that we could "
            "see; functions taken from a dlopen handle pass LD_PRELOAD by");
    if (accounted || !speaker || speaker != getpid() || !has_codec)
        return;
    iccl_nccl_policy_tell(ICCL_NCCL_NOTHING_ROUTED, 0,
                          "any call that this process has made of NCCL: it takes only %s%s%s",
                          !is_lossy ? "collectives"
                          : settings.compress_calls == ICCL_COMPRESS_ALL
                              ? "floating-point collectives"
                              : "floating-point Sum and Avg",
                          settings.compress_when == ICCL_COMPRESS_AUTO ? " from 64 KiB" : "",
                          iccl_nccl_policy_needs_nodes() ? " among several nodes" : "");
}
