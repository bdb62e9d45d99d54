name: kcenter
_target_: dataworth.selection.selectors.baselines.kcenter
stratify: true  # cover each class apart
