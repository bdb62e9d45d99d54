defaults:
  - _named
  - _self_

name: a9a
_target_: dataworth.data.named.standard.a9a
url: https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary
