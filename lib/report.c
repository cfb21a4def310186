#include "lib/report.h"

#include "common/util/log.h"
#include "pmix/boot.h"

static _Thread_local bool muted;

void iccl_report_mute(bool mute)
{
    muted = mute;
}

static void print(void)
{
    if (!muted)
        iccl_log(ICCL_LOG_ERROR, "%s", iccl_error_message());
}

void iccl_report_error(const char *function, int rank)
{
    char node[ICCL_NODE_MAX];
    iccl_boot_node_name(node);
    if (rank < 0)
        iccl_error_record("%s on %s: %s", function, node, iccl_error_message());
    else
        iccl_error_record("%s, rank %d on %s: %s", function, rank, node, iccl_error_message());
    print();
}

void iccl_report_error_in(const char *function, const struct iccl_team *team)
{
    iccl_error_record("%s, " ICCL_RANK_FORMAT ": %s", function, ICCL_RANK(team, team->rank),
                      iccl_error_message());
    print();
}

const char *infinicclGetErrorString(infinicclResult_t result)
{
    static const char *const texts[infinicclNumResults] = {
        "success",
        "unhandled error in a device runtime or another library",
        "system error",
        "internal error",
        "invalid argument",
        "invalid usage",
        "another rank failed, died or never arrived",
        "in progress",
        "not supported"};
    return (unsigned)result < infinicclNumResults ? texts[result] : "unknown result code";
}

infinicclResult_t infinicclGetVersion(int *version)
{
    ICCL_REQUIRE(version);
    *version = INFINICCL_VERSION_CODE;
    return infinicclSuccess;
}
