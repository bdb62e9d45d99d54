defaults:
  - _shared
  - defect: core
  - game: data
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

k: 0.1  # the selection to judge: a count of rows, or a share of them
method: shapley  # the scorer to judge
verdict: true  # false measures only the defect

budget:
  fits: null  # cap on fits
  seconds: null  # cap on wall-clock time

hydra:
  job:
    name: diagnose
