defaults:
  - _shared
  - _self_
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

actions: [repair, effects, suspects, copies, sources, relabel, relabel_then_drop]  # those to try
apply: null  # a reviewed changes.csv with a column accept: carry it out, and search for nothing

budget:
  fits: null  # cap on fits, which sets how many rounds of dropping there are
  seconds: null  # cap on the search's wall-clock time; the verdict always follows

hydra:
  job:
    name: clean
