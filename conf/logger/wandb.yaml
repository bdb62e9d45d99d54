_target_: dataworth.cli.tracking.Wandb
mode: offline  # or online
project: dataworth
entity: null
name: null  # by default the command, method, learner and data, and what a sweep varies
group: null  # by default the sweep
tags: []
notes: null
cells: false  # true also logs the rows' own ids, labels and cells
