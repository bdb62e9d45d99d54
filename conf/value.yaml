defaults:
  - _shared
  - method: auto
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

curves: auto  # removal and addition curves on the test rows: true, false, or auto if they cost little

budget:
  fits: null  # cap on fits; with no cap given, one follows from the learner's modelled cost
  seconds: null  # cap on wall-clock time
  precision: null  # relative error at which to stop: 0.285, or 0.02 when a cap is given

hydra:
  job:
    name: value
  help:
    header: Value each training row, with error bars.
