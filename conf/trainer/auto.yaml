defaults:
  - _lightning
  - _self_

name: auto  # lightning, if any of its arguments is given
