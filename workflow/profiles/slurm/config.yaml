# Account and partition are the cluster's defaults; docs/cluster.md shows how to choose others.
executor: slurm
jobs: 100
retries: 2
keep-going: true
latency-wait: 60
show-failed-logs: true
# Unlike sacct, this works on clusters with no accounting.
slurm-status-command: squeue
