"""OpenDataVal's LAVA with its own settings: the faster of two runs."""

import json
import sys
import time

import numpy as np
import torch
from opendataval.dataval import LavaEvaluator

arrays = np.load(sys.argv[1])
X, Xv = (torch.tensor(arrays[name], dtype=torch.float32) for name in ("X", "Xv"))
y, yv = (torch.nn.functional.one_hot(torch.tensor(arrays[name])).float() for name in ("y", "yv"))
times = []
for _ in range(2):
    start = time.process_time()
    values = LavaEvaluator().input_data(X, y, Xv, yv).train_data_values().evaluate_data_values()
    times.append(time.process_time() - start)
print(json.dumps({"seconds": min(times), "values": values.tolist()}))
