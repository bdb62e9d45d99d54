name: banzhaf
_target_: dataworth.valuation.banzhaf.banzhaf
