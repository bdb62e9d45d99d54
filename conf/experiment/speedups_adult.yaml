# @package _global_
# value.py: Appendix E.1 of the distributional paper. The slower learners get smaller runs.
defaults:
  - override /data: adult

data: {n: 1000, n_valid: 1000}
study:
  _target_: dataworth.papers.speedups.speedups
  shares: [0.02, 0.05, 0.1]
  learners:
    logreg: {learner: logreg, rows: 1000, horizon: 200, rounds: 2000}
    knn: {learner: knn, rows: 1000, horizon: 20, rounds: 500}
    mlp: {learner: {name: mlp, hidden: [16], epochs: 20}, rows: 400, horizon: 20, rounds: 200}
    tree: {learner: {_target_: sklearn.tree.DecisionTreeClassifier}, rows: 200, horizon: 10, rounds: 100}
