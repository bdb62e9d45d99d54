name: local
_target_: dataworth.cli.clusters.local
workers: null  # null is one for each GPU, or else for each core
