defaults:
  - _shared
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

subset: null  # a selection.csv, or its folder; null trains on every row

hydra:
  job:
    name: train
