"""kronfluence's EK-FAC or dattri's TRAK on one trained network, at each of a few settings.

For each it prints the CPU seconds of a run with that setting alone, and each half's summed scores
for each query. Both measure the margin, as the benchmark does.
"""

import json
import sys
import tempfile
import time

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

arrays = {name: torch.tensor(array) for name, array in np.load(sys.argv[1]).items()}
options = json.loads(sys.argv[2])
model = torch.load(options["model"], weights_only=False).eval()  # the benchmark's own file
train, queries = (TensorDataset(arrays[f"X{role}"], arrays[f"y{role}"]) for role in ("", "q"))


def margins(logits, y):
    own = torch.arange(logits.shape[-1]) == y[..., None]
    return (logits * own).sum(-1) - logits.masked_fill(own, -1e30).logsumexp(-1)


def ekfac(dampings):
    from kronfluence.analyzer import Analyzer, prepare_model
    from kronfluence.arguments import FactorArguments, ScoreArguments
    from kronfluence.task import Task

    class Classification(Task):
        def compute_train_loss(self, batch, model, sample=False):
            logits = model(batch[0])
            y = torch.multinomial(logits.detach().softmax(1), 1)[:, 0] if sample else batch[1]
            return cross_entropy(logits, y, reduction="sum")

        def compute_measurement(self, batch, model):
            return -margins(model(batch[0]), batch[1]).sum()

    task, start = Classification(), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        prepared = prepare_model(model, task)
        analyzer = Analyzer("run", prepared, task, cpu=True, disable_tqdm=True, output_dir=folder)
        analyzer.fit_all_factors("ekfac", train, 128, factor_args=FactorArguments("ekfac"))
        fitting = time.process_time() - start
        for damping in dampings:
            start, name = time.process_time(), f"damping {damping}"
            settings = ScoreArguments(damping_factor=damping)
            analyzer.compute_pairwise_scores(
                name, "ekfac", queries, train, len(queries), 128, score_args=settings
            )
            scores = analyzer.load_pairwise_scores(name)["all_modules"].T
            yield name, fitting + time.process_time() - start, scores


def trak(settings):
    from dattri.algorithm.trak import TRAKAttributor
    from dattri.task import AttributionTask

    def margin(parameters, row):
        return margins(torch.func.functional_call(model, parameters, row[0][None])[0], row[1])

    for width, penalty in settings:
        start = time.process_time()
        attributor = TRAKAttributor(
            AttributionTask(margin, model, model.state_dict()),
            lambda parameters, row: margin(parameters, row).sigmoid(),
            projector_kwargs={"proj_dim": width, "device": "cpu"},
            regularization=penalty,
        )
        attributor.cache(DataLoader(train, 500))
        with torch.no_grad():
            scores = attributor.attribute(DataLoader(queries, 500))
        yield f"{width} projections, penalty {penalty:g}", time.process_time() - start, scores


runs = {"EK-FAC": ekfac, "TRAK": trak}[options["method"]](options["settings"])
halves = arrays["halves"].float()
print(json.dumps([[name, seconds, (halves @ scores).tolist()] for name, seconds, scores in runs]))
