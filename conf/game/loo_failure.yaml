name: loo_failure
_target_: dataworth.games.instances.loo_failure
k: 4  # the size that the instance is built for; a whole number given as k replaces it
