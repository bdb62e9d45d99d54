# @package _global_
# select.py: Theorem 5.5, with r0 the root of k
defaults:
  - override /game: heterogeneous

study:
  _target_: dataworth.papers.study.study
  title: One round of k queries finds the hidden thresholds
  over: k
  values: [16, 25, 36, 49, 64]
  draws: 60
  selectors:
    one round of k queries: {policy: dataworth.papers.policies.probe}
    no oracle: {policy: dataworth.papers.policies.blind}
    greedy: {name: greedy}
  bounds:
    the paper's ceiling 4/r0: dataworth.papers.bounds.threshold_ceiling
