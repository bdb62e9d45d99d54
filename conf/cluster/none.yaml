name: none
_target_: dataworth.cli.clusters.none
