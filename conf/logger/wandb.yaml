name: wandb
_target_: dataworth.cli.tracking.Wandb
mode: offline  # or online
project: dataworth
entity: null
cells: false  # true also logs the rows' own ids, labels and cells
