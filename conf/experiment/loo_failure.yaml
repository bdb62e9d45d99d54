# @package _global_
# select.py: Theorem 3.1, part 2
defaults:
  - override /game: loo_failure

study:
  _target_: dataworth.papers.study.study
  title: Duplicates defeat top-k by leave-one-out
  over: k
  values: [2, 3, 4, 6, 8, 12, 16]
  draws: 200
  selectors:
    greedy: {name: greedy}
    top-k by leave-one-out: {name: topk, method: loo}
  bounds:
    the paper's ceiling for top-k: dataworth.papers.bounds.loo_ceiling
