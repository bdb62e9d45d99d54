name: facility
_target_: dataworth.selection.selectors.baselines.facility
stratify: true  # cover each class apart
