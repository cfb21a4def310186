# icclrun --build app          builds on one node of each type, and runs build/TYPE/app
# srun --iccl-config=cluster.yaml ./app
# Only nodes and each ip are required. `man cluster.yaml` has every field.

common_dir: ~/project

slurm:                          # long options of sbatch
  time: "10:00"

iccl:                           # the --iccl options
  timeout: 5m

backend_env:
  OMP_NUM_THREADS: 1

nodes:                          # in the order of ranks
  - ip: n1                      # a name, an address, or a range such as n[1-4]
    type: cpu                   # a device's name, such as nvidia, also selects that device
    slots: 4
  - ip: n2
    type: cpu
    slots: 2
    backend_env:
      PATH: $HOME/tools/bin     # goes in front of the inherited PATH
