"""LAVA (Just et al.): how much a row's weight adds to the transport cost to the validation rows.

Moving a row onto a validation row costs half their squared distance, plus half the transport cost
between their two classes. The gradient of the whole cost in a row's weight is the row's dual
potential. A value is the mean potential of the other rows, less its own.

As in OpenDataVal, each transport is solved by annealing with one Sinkhorn step at each temperature
(Feydy, Geometric data analysis, beyond convolutions). That stops short of convergence.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.budget import PLANNED_SHARE, Ledger
from dataworth.data.dataset import Rows
from dataworth.data.matrices import as_array, flat, is_sparse, products, squared_norms
from dataworth.data.splits import Cut, cuts
from dataworth.problem import Problem
from dataworth.settings import Chance, NonNegative, Positive
from dataworth.valuation.base import DataScorer, Meaning, Subject
from dataworth.valuation.estimate import Estimate, Estimates

if TYPE_CHECKING:
    from torch import Tensor

MAX_CLASSES = 200  # each pair of classes takes a transport of its own
MAX_PAIRS = 2**27  # in the table of costs, past which the validation rows are sampled
MIN_VALIDATION_ROWS = 100  # in that sample
TILE = 2**16  # pairs that are summed at a time, within the cache
LEAST_EXPONENT = -60.0  # lower terms add nothing, and denormal numbers are slow


@dataclass(frozen=True)
class Lava(DataScorer):
    """`epsilon` is the last temperature, and each is `scaling` squared times the one before."""

    label_weight: NonNegative
    epsilon: Positive
    scaling: Chance
    name = "lava"
    reads_features = True
    max_players = 200_000
    approximate = True
    scale = "rating"
    additive = False

    def requirement(self, problem: Problem) -> str | None:
        return None if problem.data.n_classes else "classes"

    def objection(self, subject: Subject) -> str | None:
        classes = subject.problem.data.n_classes if subject.problem else 0
        too_many = f"takes up to {MAX_CLASSES} classes, not {classes:,}"
        return too_many if classes > MAX_CLASSES else super().objection(subject)

    def meaning(self, problem: Problem) -> Meaning:
        return Meaning(None, None, self.scale)

    def estimates(self, problem: Problem, ledger: Ledger, rng: np.random.Generator) -> Estimates:
        data, n = problem.data, len(problem.data.pool)
        scored = data.valid or data.pool
        made = [Cut(np.arange(n), np.arange(len(scored)))] if data.valid else cuts(data)
        count = len(made)
        # Modelled, for one validation row: its costs, and two transports' steps over them.
        steps = len(self._temperatures(_squared_diameter(_box(data.pool.X)))) + 2
        each = (3e-9 if is_sparse(data.pool.X) else 4e-11) * data.pool.X.size + 4e-9 * n * steps
        in_time = PLANNED_SHARE * ledger.seconds_allowed / count / each
        limit = int(max(min(MAX_PAIRS / n, in_time), MIN_VALIDATION_ROWS))
        ledger.commit(np.inf, each * min(len(scored), count * limit))
        (total, seen), note = np.zeros((2, n)), None
        for members, held_out in made:
            if len(held_out) > limit:
                note = f"Transported to a sample of {limit:,} of {len(held_out):,} validation rows."
                held_out = held_out[_stratified(scored.y[held_out], limit, rng)]
            members = members[np.argsort(data.pool.y[members], kind="stable")]
            held_out = held_out[np.argsort(scored.y[held_out], kind="stable")]
            potentials = self._potentials(data.pool[members], scored[held_out], data.n_classes)
            total[members] += (potentials.mean() - potentials) * len(members) / (len(members) - 1)
            seen[members] += 1
            ledger.charge(0, each * len(held_out))
            yield None
        # One sample of the validation rows cannot show its own error.
        values = total / np.maximum(seen, 1)
        yield Estimate(values, np.full(n, np.nan if note else 0.0), complete=True, note=note)

    def _potentials(self, pool: Rows, valid: Rows, classes: int) -> Floats:
        """(n,) for the pool's rows. Both sets are sorted by class."""
        costs = _feature_costs(pool.X, valid.X)
        targets = [(columns, _box(valid.X[columns])) for columns in _runs(valid.y)]
        for rows in _runs(pool.y):
            box = _box(pool.X[rows])
            for columns, other in targets:
                block = costs[rows, columns]
                f, g = _sinkhorn(block, self._temperatures(_squared_diameter(box, other)))
                block += self.label_weight / 2 * float(f.mean() + g.mean())
        # OpenDataVal's first temperature counts the class numbers of both sets as a feature.
        labels = float(classes + valid.y[-1] - pool.y[0]) ** 2
        hottest = _squared_diameter(_box(pool.X), _box(valid.X)) + labels
        return _sinkhorn(costs, self._temperatures(hottest))[0].double().numpy()

    def _temperatures(self, hottest: float) -> list[float]:
        hottest = max(hottest, self.epsilon)
        steps = math.ceil(math.log(self.epsilon / hottest) / math.log(self.scaling**2))
        return [hottest, *(hottest * self.scaling ** (2 * k) for k in range(steps)), self.epsilon]


def _stratified(labels: Ints, count: int, rng: np.random.Generator) -> Ints:
    """`count` positions at random, with the classes in their own shares."""
    order = np.lexsort([rng.random(len(labels)), labels])
    return order[((np.arange(count) + rng.random()) * len(labels) / count).astype(int)]


def _runs(labels: Ints) -> list[slice]:
    _, starts, counts = np.unique(labels, return_index=True, return_counts=True)
    return list(map(slice, starts.tolist(), (starts + counts).tolist()))


def _box(X: Matrix) -> Array:
    """(2, d): each feature's least and greatest value."""
    return np.stack([as_array(end).ravel() for end in (flat(X).min(0), flat(X).max(0))])


def _squared_diameter(*boxes: Array) -> float:
    return float(np.square(np.ptp(np.concatenate(boxes).astype(np.float64), axis=0)).sum())


def _feature_costs(X: Matrix, Xv: Matrix) -> "Tensor":
    """(n, m) halved squared distances, worked out in float64 and kept in float32."""
    import torch

    from dataworth.training.points import origin_of

    def centred(rows: Matrix) -> Matrix:
        return rows.astype(np.float64) if origin is None else flat(rows) - origin

    origin, n, m = origin_of(Xv), X.shape[0], Xv.shape[0]
    costs, Xv, step = np.empty((n, m), np.float32), centred(Xv), max(1, 64 * TILE // m)
    halves = squared_norms(Xv) / 2
    for start in range(0, n, step):
        rows = centred(X[start : start + step])
        table = products(rows, Xv)
        table -= squared_norms(rows)[:, None] / 2
        np.subtract(halves, table, out=costs[start : start + step])
    return torch.from_numpy(costs)


def _sinkhorn(costs: "Tensor", temperatures: list[float]) -> tuple["Tensor", "Tensor"]:
    """The potentials of rows and columns of equal weights. All but the end steps go half way."""
    n, m = costs.shape
    f, g = _step(costs, costs.new_zeros(n), costs.new_zeros(m), temperatures[0])
    for temperature in temperatures:
        new_f, new_g = _step(costs, f, g, temperature)
        f, g = (f + new_f) / 2, (g + new_g) / 2
    return _step(costs, f, g, temperatures[-1])


def _step(
    costs: "Tensor", f: "Tensor", g: "Tensor", temperature: float
) -> tuple["Tensor", "Tensor"]:
    """Each side's soft minimum of the costs less the other's potentials, in one pass."""
    import torch

    def log_sum_exp(tile: "Tensor", potentials: "Tensor", axis: int) -> "Tensor":
        exponents = torch.sub(potentials, tile, alpha=1 / temperature)
        top = exponents.amax(axis, keepdim=True)
        sums = exponents.sub_(top).clamp_(min=LEAST_EXPONENT).exp_().sum(axis)
        return sums.log_().add_(top.view(-1))

    (n, m), by_row, by_column = costs.shape, [], []
    step, f, g = max(32, TILE // m), f[:, None] / temperature, g / temperature
    for tile, own in zip(costs.split(step), f.split(step), strict=True):
        by_row.append(log_sum_exp(tile, g, 1))
        by_column.append(log_sum_exp(tile, own, 0))
    rows, columns = torch.cat(by_row), torch.stack(by_column).logsumexp(0)
    return (math.log(m) - rows) * temperature, (math.log(n) - columns) * temperature
