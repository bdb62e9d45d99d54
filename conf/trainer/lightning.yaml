defaults:
  - _lightning
  - _self_

name: lightning
