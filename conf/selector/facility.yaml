name: facility
_target_: dataworth.selection.selectors.covering.Facility
stratify: true  # cover each class apart
