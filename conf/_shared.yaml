# What every command has.
defaults:
  - data: mnist35
  - learner: auto
  - metric: auto
  - trainer: auto
  - cluster: none
  - logger: wandb
  - _self_

seed: 0  # changes sampling and training, never which rows are used
repeats: 1  # initialisations that each utility is averaged over
device: auto  # auto, cpu, cuda or cuda:N
resume: null  # a run's folder: go on with it, or refine it under a larger budget
dry_run: false  # only state the expected fits, time and memory

hydra:
  callbacks:
    comparison:
      _target_: dataworth.cli.sweep.Comparison
  output_subdir: null  # cli/run_log.py writes .hydra/, once the settings have passed
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}_${hydra.job.name}
  sweep:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}_${hydra.job.name}_sweep
    subdir: ${hydra.job.num}
