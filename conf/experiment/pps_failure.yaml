# @package _global_
# select.py: Theorem 3.2, rules 1 to 3
defaults:
  - override /game: pps_failure

study:
  _target_: dataworth.papers.study.study
  title: Sampling in proportion to Shapley values fails too
  over: k
  values: [2, 3, 4, 6, 8, 12, 16]
  draws: 200
  selectors:
    greedy: {name: greedy}
    with replacement: {name: pps, rule: replacement}
    without replacement: {name: pps, rule: sequential}
    residual: {name: pps, rule: residual}
  bounds:
    the paper's ceiling 3/k: dataworth.papers.bounds.pps_ceiling
