name: moderate
_target_: dataworth.selection.selectors.moderate.Moderate
