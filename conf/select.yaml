defaults:
  - _shared
  - selector: auto
  - game: data
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

k: 0.1  # a count of rows, or a share of them: 1 is one row and 1.0 is all
check: true  # retrain on the choice and on its alternatives, and score them on test rows
baseline: shapley  # the scorer behind the check's top-k line; null leaves that line out
study: null  # set by an experiment that sweeps over games

budget:
  fits: null  # cap on the search's fits; the check's are counted apart
  seconds: null  # cap on the search's wall-clock time

hydra:
  job:
    name: select
