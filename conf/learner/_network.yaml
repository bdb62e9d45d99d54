optimizer: adamw  # or sgd
lr: 0.003
weight_decay: 0.001
momentum: 0.0  # of sgd
epochs: 50
batch_size: 64
seconds_per_fit: null  # of one core on all rows, for plans; null models it
