name: local
_target_: dataworth.training.clients.local
workers: null  # null is one for each GPU if the learner trains on GPUs, or else for each core
