# @package _global_
# value.py: Appendix E.2 of the distributional paper, both speed-ups at once. Sized for a CPU.
defaults:
  - override /data: cifar10
  - override /method: distributional

data: {n: 5000}
method: {horizon: 200, fraction: 0.1, rounds: 60}
budget: {precision: 0}
curves: true
