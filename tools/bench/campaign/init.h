#ifndef ICCL_CAMPAIGN_INIT_H
#define ICCL_CAMPAIGN_INIT_H

/* Looks at this machine and at Slurm, and writes a bench.yaml for them. Never replaces a file. */
void iccl_campaign_init(const char *path);

#endif
