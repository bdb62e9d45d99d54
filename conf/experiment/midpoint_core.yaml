# @package _global_
# diagnose.py: Proposition 5.7, the midpoint learner's defect above a random core
defaults:
  - override /game: midpoint
  - override /defect: core

verdict: false
game: {n: 10000}
defect: {sizes: [0, 2, 4, 8, 16, 32, 64, 128], triples: 500, pools: 30}
