# python value.py -m hydra/launcher=slurm hydra.launcher.partition=NAME seed=0,1,2
defaults:
  - submitit_slurm

timeout_min: 720
cpus_per_task: 4
mem_gb: 16
gpus_per_node: null  # SLURM gives a job no GPU unless it asks: hydra.launcher.gpus_per_node=1
