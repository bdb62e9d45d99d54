# @package _global_
# select.py: Theorem 3.2, rule 4
defaults:
  - override /game: kset_failure

study:
  _target_: dataworth.papers.study.study
  title: Sampling whole sets by their Shapley mass fails
  over: k
  values: [2, 3, 4, 6, 8, 12, 16]
  draws: 200
  selectors:
    greedy: {name: greedy}
    k-set: {name: pps, rule: kset}
  bounds:
    the paper's ceiling 3/k: dataworth.papers.bounds.pps_ceiling
