name: effects
_target_: dataworth.valuation.on_data.effects.Effects
weights: auto  # shapley, banzhaf or loo; auto is shapley for a linear model, and otherwise banzhaf
linear: false  # true values the rows for a linear model, in place of the learner
