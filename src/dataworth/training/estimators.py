"""Fits of an `Estimator`, spread over the cores."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import torch
from joblib import Parallel, delayed
from torch import Tensor

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.data.dataset import Rows
from dataworth.data.matrices import flat, is_sparse
from dataworth.errors import InputError
from dataworth.games import Subsets
from dataworth.training.contract import Predictor, Scoring, SubsetTrainer
from dataworth.training.estimator_fits import ArrayLearner, EstimatorFits

CHUNK = 0.15  # modelled seconds in one task: enough to repay sending it
WORTH_PROCESSES = 2.0  # modelled seconds of fits that repay starting the workers
SPARSE_COST = 5  # of a stored entry beside a dense one, as trees grow deep and scan empty columns


@dataclass(frozen=True)
class _Predictor:
    fits: EstimatorFits

    def __call__(self, subsets: Subsets) -> Iterator[Tensor]:
        yield torch.from_numpy(self.fits(subsets))


class EstimatorTrainer(SubsetTrainer):
    def __init__(self, estimator: ArrayLearner, pool: Rows, classes: int, seed: int) -> None:
        super().__init__(pool, classes, torch.device("cpu"))
        self.estimator, self.seed = estimator, seed
        self.flat = Rows(flat(pool.X), pool.y)
        self.done = 0.0

    def reseeded(self, seed: int) -> "EstimatorTrainer":
        other = copy(self)
        other.seed = seed
        return other

    def cost(self, sizes: Array, scored: int) -> Floats:
        X = self.flat.X  # a sparse matrix's size counts only the entries that it stores
        cost = self.estimator.cost(sizes, scored, -(-X.size // X.shape[0]), self.width)
        return cost * (SPARSE_COST if is_sparse(X) else 1)

    def chunks(self, sizes: Ints) -> list[Ints]:
        tasks = np.cumsum(self.cost(sizes, 1000)) // CHUNK
        return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(tasks)) + 1)

    def predictor(self, X: Matrix, needs: str = "scores") -> Predictor:
        methods = {
            "labels": ["predict"],
            "scores": ["predict_proba", "decision_function", "predict"],
            "probabilities": ["predict_proba"],
        }[needs if self.classes else "labels"]
        method = next((name for name in methods if self.estimator.offers(name)), None)
        if method is None:
            raise InputError(
                f"The learner has no {methods[0]}, which this metric needs: "
                "use another metric or learner."
            )
        scored = flat(X)
        return _Predictor(
            EstimatorFits(self.estimator, self.seed, self.flat, self.classes, scored, method)
        )

    def stream(
        self, predict: Predictor, score: Scoring, subsets: Subsets, chunks: Sequence[Ints]
    ) -> Iterator[Floats]:
        assert isinstance(predict, _Predictor)
        self.done += CHUNK * len(chunks)
        workers = torch.get_num_threads() if self.done > WORTH_PROCESSES else 1
        tasks = (delayed(predict.fits)(subsets.take(chunk)) for chunk in chunks)
        results = Parallel(workers, return_as="generator", batch_size=1)(tasks)
        for chunk in chunks:
            outputs = next(results)
            if chunk is chunks[-1]:  # joblib kills its workers unless it is read to the end
                next(results, None)
            yield score(chunk, [torch.from_numpy(outputs)])
