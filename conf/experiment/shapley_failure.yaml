# @package _global_
# select.py: Theorem 3.1, part 1
defaults:
  - override /game: shapley_failure

study:
  _target_: dataworth.papers.study.study
  title: Duplicates defeat top-k by Shapley value
  over: k
  values: [2, 3, 4, 6, 8, 12, 16]
  draws: 50
  selectors:
    greedy: {name: greedy}
    random: {name: random}
    top-k by Shapley: {name: topk, method: shapley}
  bounds:
    the paper's value for top-k: dataworth.papers.bounds.shapley_ceiling
