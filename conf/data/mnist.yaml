defaults:
  - _named
  - _self_

name: mnist
_target_: dataworth.data.named.standard.mnist
url: https://ossci-datasets.s3.amazonaws.com/mnist
