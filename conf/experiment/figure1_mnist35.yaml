# @package _global_
# diagnose.py: Figure 1b of the selection paper, by Appendices G.1 and G.3. Sized for a CPU.
defaults:
  - override /data: mnist35
  - override /learner: cnn
  - override /metric: accuracy
  - override /defect: paper

verdict: false
data: {n: 11551, n_valid: 1, n_test: 1902}  # the provided split
defect:
  sizes: [20, 100, 400]
  triples: 5
  pools: 3
  scored: test
  scaling: standard
