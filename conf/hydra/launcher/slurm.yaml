# python value.py -m hydra/launcher=slurm hydra.launcher.partition=NAME seed=0,1,2
defaults:
  - submitit_slurm

timeout_min: 720
cpus_per_task: 4
mem_gb: 16
