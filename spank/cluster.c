#include "spank/cluster.h"

#include <limits.h>
#include <netdb.h>
#include <slurm/slurm.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/util/macros.h"

/*
 * Slurm's programs export these from 22.05 to 26.05, but no installed header declares them. They
 * are weak, so that a release without them still loads the plugin.
 */
#define UNDECLARED extern __attribute__((weak, visibility("default")))
UNDECLARED slurm_conf_t slurm_conf;
UNDECLARED int slurm_conf_get_addr(const char *node, struct sockaddr_storage *address,
                                   uint16_t flags);
UNDECLARED int net_stream_listen(int *fd, uint16_t *port);
UNDECLARED int net_stream_listen_ports(int *fd, uint16_t *port, uint16_t *range, bool local);

const char *iccl_cluster_default_mpi(void)
{
    return &slurm_conf && slurm_conf.mpi_default ? slurm_conf.mpi_default : "none";
}

bool iccl_cluster_lacks_pmix(void)
{
    if (!&slurm_conf || !slurm_conf.plugindir)
        return false;
    for (const char *folder = slurm_conf.plugindir; *folder;) {
        char path[PATH_MAX];
        size_t length = strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s/mpi_pmix.so", (int)length, folder);
        if (access(path, F_OK) == 0)
            return false;
        folder += length + (folder[length] == ':');
    }
    return true;
}

infinicclResult_t iccl_cluster_listen(int *fd, uint16_t *port)
{
    if (!&slurm_conf || !net_stream_listen || !net_stream_listen_ports)
        return iccl_fail(infinicclNotSupported, "this Slurm opens no port for a plugin");
    uint16_t *range = slurm_conf.srun_port_range;
    if ((range ? net_stream_listen_ports(fd, port, range, false) : net_stream_listen(fd, port)) < 0)
        return iccl_fail(infinicclSystemError,
                         "cannot listen for the ranks' outcome: %m; is SrunPortRange used up?");
    return infinicclSuccess;
}

static struct {
    char node[ICCL_ADDRESS_MAX], address[ICCL_ADDRESS_MAX];
} known[2];
static size_t known_count;

void iccl_cluster_remember_address(const char *node)
{
    if (!node || known_count == ICCL_LENGTH(known))
        return;
    snprintf(known[known_count].node, ICCL_ADDRESS_MAX, "%s", node);
    iccl_cluster_node_address(node, known[known_count].address);
    known_count++;
}

void iccl_cluster_node_address(const char *node, char address[ICCL_ADDRESS_MAX])
{
    for (size_t i = 0; i < known_count; i++) {
        if (strcmp(known[i].node, node) == 0) {
            memcpy(address, known[i].address, ICCL_ADDRESS_MAX);
            return;
        }
    }
    struct sockaddr_storage found;
    if (!slurm_conf_get_addr || slurm_conf_get_addr(node, &found, 0) != SLURM_SUCCESS ||
        getnameinfo((struct sockaddr *)&found, sizeof found, address, ICCL_ADDRESS_MAX, NULL, 0,
                    NI_NUMERICHOST))
        snprintf(address, ICCL_ADDRESS_MAX, "%s", node);
}
