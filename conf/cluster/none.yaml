name: none
_target_: dataworth.training.clients.none
