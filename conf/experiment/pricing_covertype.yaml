# @package _global_
# value.py: Appendix F of the distributional paper. The ensemble and the budgets are sized for a CPU.
defaults:
  - override /data: covertype
  - override /learner: forest

data: {n: 1000, n_valid: 500}
learner: {n_estimators: 5}
study:
  _target_: dataworth.papers.market.market
  rows: 100  # that the buyer holds, and that it acquires
  trials: 1
  rounds: 20  # the seller's budget
  fits: 2000  # the buyer's
