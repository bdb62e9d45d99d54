# @package _global_
# select.py: Theorem 4.3
defaults:
  - override /game: curved

study:
  _target_: dataworth.papers.study.study
  title: Bounded curvature restores top-k
  over: curvature
  values: [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99]
  draws: 20
  selectors:
    greedy: {name: greedy}
    top-k by Shapley: {name: topk, method: shapley}
    top-k by leave-one-out: {name: topk, method: loo}
  bounds:
    sharpened floor for both: dataworth.papers.bounds.sharp_floor
    the paper's floor for leave-one-out: dataworth.papers.bounds.loo_floor
    the paper's floor for Shapley: dataworth.papers.bounds.shapley_floor

game: {k: 10, epsilon: 0.01}
