name: none
_target_: dataworth.cli.tracking.Tracker
