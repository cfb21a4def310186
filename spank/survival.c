#include "spank/survival.h"

#include <slurm/slurm.h>
#include <slurm/spank.h>

#include "spank/options.h"
#include "spank/outcome.h"
#include "spank/request.h"

infinicclResult_t iccl_survival_request(void)
{
    static bool has_passed_over;
    struct iccl_settings settings = {0};
    if (iccl_options_given())
        iccl_options_read("survive", &settings);
    if (!settings.survive) {
        has_passed_over = true;
        return infinicclSuccess;
    }
    if (has_passed_over)
        return iccl_fail(infinicclInvalidArgument,
                         "--iccl-survive holds for the whole job; give it in the first component");
    if (!iccl_request_is_open())
        return iccl_fail(
            infinicclNotSupported,
            "this Slurm lets no plugin set its options; in place of --iccl-survive=yes "
            "give --no-kill --kill-on-bad-exit=0 --wait=0");
    ICCL_TRY(iccl_request_set("no-kill", NULL));
    if (spank_context() != S_CTX_LOCAL || iccl_request_is_set("interactive"))
        return infinicclSuccess;
    ICCL_TRY(iccl_request_set("kill-on-bad-exit", "0"));
    ICCL_TRY(iccl_request_set_letter('W', "0")); /* --wait */
    if (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(24, 11, 0))
        ICCL_TRY(iccl_request_set("oom-kill-step", "0"));
    return iccl_outcome_listen();
}
