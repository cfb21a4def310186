# Every key of release 0.2, but for `pattern`, which excludes `data`.
format: 1
output: out
launcher: slurm
nodes: 2
ranks_per_node: 3
slurm: {partition: batch, time: 30}
backends: [native, ompi]
collectives: [all_reduce, pairs]
sizes: {from: 64, to: 4M, factor: 16}
codecs: [none, "rel:1e-3"]
type: double
op: max
iterations: 10
warmups: 2
batches: 3
checks: 2
memory: host
overlap: yes
cpu_load: 1
min_bandwidth: 10Gbit
data: field.raw
data_header: 16
data_order: big
data_offsets: [0, 4K]
metrics: [./metric.so]
env: {UCX_TLS: "rc,sm"}
iccl: {timeout: 5m}
preload: [./wrapper.so]
profile: yes
monitors: [cpu, mem, net]
