# @package _global_
# value.py: Appendix F of the distributional paper.
defaults:
  - override /data: pucrio
  - override /learner: logreg

data: {n: 1000, n_valid: 500}
study:
  _target_: dataworth.papers.market.market
  rows: 100  # that the buyer holds, and that it acquires
  trials: 2
  rounds: 200  # the seller's budget
  fits: 40000  # the buyer's
