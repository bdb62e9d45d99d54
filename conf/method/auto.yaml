# shapley where the budget gives a useful ranking, otherwise a scorer that scales
name: auto
_target_: dataworth.valuation.auto.Auto
