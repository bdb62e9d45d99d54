# @package _global_
# train.py: a CNN on 3s and 5s, with a fifth of the labels wrong.
defaults:
  - override /data: mnist35
  - override /learner: cnn

data:
  n: 500
  n_valid: 500
  n_test: 500
  flip: 0.2
learner:
  epochs: 5
  batch_size: 64
logger:
  tags: [noisy]
