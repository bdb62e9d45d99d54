# @package _global_
# train.py: a small network on scikit-learn's digits.
defaults:
  - override /data: digits
  - override /learner: mlp

learner:
  hidden: [128]
  dropout: 0.1
  epochs: 20
logger:
  tags: [digits, baseline]
