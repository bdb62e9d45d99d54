# Weighted coverage as a learning problem: use with learner=knn learner.neighbors=1
defaults:
  - _corruption
  - _self_

name: archetypes
_target_: dataworth.data.named.archetypes.archetypes
sizes: [4, 4, 4, 4, 4]  # copies of each archetype in the pool
weights: [10, 9, 9, 9, 9]  # validation rows at each archetype; the test rows are the same
