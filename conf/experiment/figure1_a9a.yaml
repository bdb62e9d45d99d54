# @package _global_
# diagnose.py: Figure 1a of the selection paper, by Appendices G.1 and G.2
defaults:
  - override /data: a9a
  - override /learner: logreg
  - override /metric: accuracy
  - override /defect: paper

verdict: false
data: {n: 32560, n_valid: 1, n_test: 16281}  # the provided split
defect:
  sizes: [50, 100, 200, 500, 1000, 2000]
  triples: 200
  pools: 10
  scored: test
  scaling: unit_variance
