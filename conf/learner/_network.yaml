optimizer: adamw  # or sgd
lr: 0.003
weight_decay: 0.001
momentum: 0.0  # of sgd
epochs: 50
batch_size: 64
checkpoint: null  # trained weights to read, with no training: a file, a list, or true for the model's own
seconds_per_fit: null  # of one core on all rows, for plans; null models it
