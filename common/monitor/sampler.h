/* Samples a list of sources into the trace. One thread uses it. */
#ifndef ICCL_MONITOR_SAMPLER_H
#define ICCL_MONITOR_SAMPLER_H

struct iccl_sampler;

/* `list` is the setting's value. A source that is absent becomes a note. NULL without memory. */
struct iccl_sampler *iccl_sampler_open(const char *list);
void iccl_sampler_sample(struct iccl_sampler *sampler);
void iccl_sampler_close(struct iccl_sampler *sampler);

#endif
