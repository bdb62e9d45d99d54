"""dattri's TRAK with the settings of its own MNIST benchmark, on networks that are already trained.

It prints its CPU seconds, and each half's summed scores for each query.
"""

import json
import sys
import time
from itertools import pairwise

import numpy as np
import torch
from dattri.algorithm.trak import TRAKAttributor
from dattri.task import AttributionTask
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

arrays = {name: torch.tensor(array) for name, array in np.load(sys.argv[1]).items()}
widths = json.loads(sys.argv[2])["widths"]
layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
model, checkpoints = nn.Sequential(*layers[:-1]), []
for vector in arrays["models"]:
    nn.utils.vector_to_parameters(vector, model.parameters())
    checkpoints.append({name: tensor.clone() for name, tensor in model.state_dict().items()})


def margin(parameters, row):
    """From the logits, as log(1 - p) would lose the gradients of the surest rows."""
    logits = torch.func.functional_call(model, parameters, row[0])
    own = torch.arange(len(logits)) == row[1]
    return (logits * own).sum() - logits.masked_fill(own, -1e30).logsumexp(0)


def loader(role):
    return DataLoader(TensorDataset(arrays[f"X{role}"], arrays[f"y{role}"]), batch_size=500)


start = time.process_time()
trak = TRAKAttributor(
    AttributionTask(margin, model, checkpoints),
    lambda parameters, row: margin(parameters, row).sigmoid(),
    projector_kwargs={"proj_dim": 512, "device": "cpu"},
)
trak.cache(loader(""))
with torch.no_grad():
    scores = trak.attribute(loader("q"))  # (n, queries)
seconds = time.process_time() - start
print(json.dumps({"seconds": seconds, "sums": (arrays["halves"].float() @ scores).tolist()}))
