# @package _global_
# value.py: Appendix F of the distributional paper. The ensemble and the budgets are sized for a CPU.
defaults:
  - override /data: sensorless
  - override /learner: boosting

data: {n: 1000, n_valid: 500}
learner: {n_estimators: 2, learning_rate: 0.5}
study:
  _target_: dataworth.papers.market.market
  rows: 100  # that the buyer holds, and that it acquires
  trials: 1
  rounds: 14  # the seller's budget
  fits: 1400  # the buyer's
