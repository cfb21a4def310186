#include "spank/pyxis.h"

#include <sys/stat.h>

#include "spank/variables.h"

#define OPTION "_SLURM_SPANK_OPTION_pyxis_container_"

static bool is_asked;
static struct stat host_root;

void iccl_pyxis_remember(spank_t spank)
{
    is_asked =
        (iccl_variable_get(spank, OPTION "image") || iccl_variable_get(spank, OPTION "name")) &&
        stat("/", &host_root) == 0;
}

bool iccl_pyxis_follows(void)
{
    struct stat root;
    return is_asked && stat("/", &root) == 0 && root.st_dev == host_root.st_dev &&
           root.st_ino == host_root.st_ino;
}
