defaults:
  - _named
  - _self_

name: cifar10
_target_: dataworth.data.named.cifar.cifar10
embed: timm/resnet18.a1_in1k  # or timm/inception_v3.tv_in1k with size=299; null for pixels
size: 112  # pixels a side that the network sees; null for the size it was trained at
n_valid: 1000
n_test: 2000
