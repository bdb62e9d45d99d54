name: wandb
_target_: dataworth.cli.tracking.Wandb
mode: offline  # or online
project: dataworth
entity: null
