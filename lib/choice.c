#include "lib/choice.h"

#include "backends/vendor/vendors.h"
#include "common/util/log.h"

/* A rank whose vendor is not rank 0's, or 0. */
static int find_stranger(const struct iccl_team *team)
{
    for (int rank = 1; rank < team->size; rank++)
        if (team->members[rank]->vendor != team->members[0]->vendor)
            return rank;
    return 0;
}

static enum iccl_backend_id for_vendors(const struct iccl_team *team, const char **why)
{
    const struct iccl_ccl_vendor *vendor = iccl_ccl_vendor(team->members[0]->vendor);
    if (find_stranger(team)) {
        *why = "the ranks' devices differ in vendor";
        return ICCL_BACKEND_HYBRID;
    }
    *why = vendor ? "all ranks have GPUs of one vendor" : "no rank has a GPU";
    return vendor ? vendor->backend : ICCL_BACKEND_NATIVE;
}

static infinicclResult_t check_one_vendor(const struct iccl_team *team, enum iccl_backend_id id)
{
    const char *why;
    if (for_vendors(team, &why) == id)
        return infinicclSuccess;
    int other = find_stranger(team);
    return iccl_fail(
        infinicclInvalidUsage,
        "--iccl-backend=%s needs its vendor's GPUs on every rank, but " ICCL_RANK_FORMAT
        " has %s and " ICCL_RANK_FORMAT " has %s; use --iccl-backend=hybrid",
        iccl_backend_names[id], ICCL_RANK(team, 0), iccl_device_names[team->members[0]->vendor],
        ICCL_RANK(team, other), iccl_device_names[team->members[other]->vendor]);
}

infinicclResult_t iccl_choose_backend(const struct iccl_team *team, enum iccl_backend_id *id)
{
    const char *why;
    int pair[2];
    switch (*id = team->settings.backend) {
    case ICCL_BACKEND_NCCL:
    case ICCL_BACKEND_MCCL:
    case ICCL_BACKEND_RCCL:
    case ICCL_BACKEND_CNCL:
        return check_one_vendor(team, *id);
    case ICCL_BACKEND_HYBRID:
        *id = for_vendors(team, &why);
        break;
    case ICCL_BACKEND_AUTO:
        *id = for_vendors(team, &why);
        if (iccl_team_find_sharing(team, ICCL_DEVICE_AUTO, pair)) {
            *id = ICCL_BACKEND_NATIVE;
            why = "some ranks share a GPU";
        }
        break;
    default:
        return infinicclSuccess;
    }
    if (team->rank == 0)
        iccl_log(ICCL_LOG_INFO, "the backend is %s, as %s", iccl_backend_names[*id], why);
    return infinicclSuccess;
}
