name: facility
_target_: dataworth.selection.baselines.facility
stratify: true  # cover each class apart
