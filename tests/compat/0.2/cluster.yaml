# Every key of release 0.2, but for the two that name a user.
common_dir: /project
install_dir: /installed
cmake_flags: -DTOP=1
launcher_script: /usr/bin/env
slurm: {time: "10:00"}
iccl: {timeout: 5m}
backend_env: {TOP: top, BOTH: top}
backend_args:
  --mca: btl self
  -x: EXPORTED=yes
nodes:
  - ip: localhost
    type: cpu
    slots: 2
    dir: /node
    cmake_flags: -DNODE=1
    slurm: {job-name: old}
    iccl: {deterministic: yes}
    backend_env: {BOTH: "${UNSET:-node}"}
