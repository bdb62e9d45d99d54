name: permutation
_target_: dataworth.valuation.permutation.permutation
