# @package _global_
# select.py: Theorem 6.1, with B = k
defaults:
  - override /game: layered

study:
  _target_: dataworth.papers.study.study
  title: Layers defeat every method with one round of queries
  over: k
  values: [3, 4, 6, 8, 10]
  draws: 20
  selectors:
    greedy: {name: greedy}
    top-k by sampled Shapley: {name: topk, method: shapley, fits: 1}
    top-k by leave-one-out: {name: topk, method: loo}
  bounds:
    the paper's ceiling for nk queries: dataworth.papers.bounds.one_round_ceiling
