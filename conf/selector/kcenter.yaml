name: kcenter
_target_: dataworth.selection.baselines.kcenter
stratify: true  # cover each class apart
