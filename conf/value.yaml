defaults:
  - _shared
  - method: auto
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

curves: auto  # removal and addition curves on held-out rows: true, false, or auto if they cost little
fidelity: auto  # check approximate values by retraining: true, false, or auto unless that is slow
study: null  # set by an experiment that makes several valuations

price:  # price new rows with a saved valuer, and train nothing
  valuer: null  # the folder of a run of method=distributional
  path: null  # the new rows, in the form of that run's file; or an .npz with X and y

budget:
  fits: null  # cap on fits; with no cap given, one follows from the learner's modelled cost
  seconds: null  # cap on wall-clock time
  precision: null  # relative error at which to stop: 0.3, or 0.02 when a cap is given

hydra:
  job:
    name: value
