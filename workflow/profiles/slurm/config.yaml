# histosurv run DIR --profile slurm
# Copy this folder to name your account and partitions. Each rule sizes its own memory and time.
executor: slurm
jobs: 200
latency-wait: 60
keep-going: true
scheduler: greedy
slurm-init-seconds-before-status-checks: 10
# Lets `device: auto` ask the cluster for GPUs, rather than the node that submits.
config:
  - on_slurm=True
set-threads:
  tile: 2
  infer: 4
  measure: 4
  train: 4
  signature: 4
# default-resources:
#   slurm_account: pathology
#   slurm_partition: cpu
# set-resources:
#   infer:
#     slurm_partition: gpu
#   train:
#     slurm_partition: gpu
#   signature:
#     slurm_partition: gpu
