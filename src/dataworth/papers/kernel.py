"""The regularised kernel learner of the distributional paper's stability results (Appendix C)."""

from typing import Literal

import numpy as np
from scipy.optimize import minimize

from dataworth.arrays import Array, Floats, Ints
from dataworth.errors import FitError, InputError
from dataworth.games.contract import Game
from dataworth.games.subsets import Subsets
from dataworth.settings import NonNegative, Positive, check_all

Pair = tuple[Array, Array]


class KernelLearning(Game):
    """U(S) = 1 - mean loss on `scored` of the f that minimises er_S(f) + penalty / 2 |f|^2.

    The loss is |f(x) - y|, rounded into a parabola within `smoothing` of zero (Huber's). It is
    1-Lipschitz, and its slope is (1 / smoothing)-Lipschitz. The empty set gives f = 0.
    """

    def __init__(
        self,
        rows: Pair,
        scored: Pair,
        penalty: Positive,
        smoothing: NonNegative = 0.0,
        kernel: Literal["linear", "rbf"] = "linear",
        width: Positive = 1.0,
    ) -> None:
        given = {"penalty": penalty, "smoothing": smoothing, "kernel": kernel, "width": width}
        check_all("", given, KernelLearning.__init__)
        (X, self.y), (Z, self.truth) = (
            (np.asarray(X, np.float64), np.asarray(y, np.float64)) for X, y in (rows, scored)
        )
        self.n, self.penalty, self.smoothing = len(X), penalty, smoothing
        both = np.concatenate([X, Z])
        products, squares = X @ both.T, np.square(both).sum(1)
        if kernel == "rbf":
            products = np.exp((products - squares[: self.n, None] / 2 - squares / 2) / width**2)
            squares = np.ones(len(both))
        self.gram, self.cross = products[:, : self.n], products[:, self.n :]
        self.norms, self.scored_norms = np.split(np.sqrt(squares), [self.n])

    def evaluate(self, subsets: Subsets) -> Array:
        outputs = np.stack([self.dual(rows) @ self.cross[rows] for rows in subsets])
        errors, edge = abs(outputs - self.truth), self.smoothing
        losses = np.where(errors < edge, errors**2 / (2 * edge or 1), errors - edge / 2)
        return 1 - losses.mean(1)

    def cost(self, sizes: Array) -> Floats:
        return 1e-3 + 2e-5 * np.asarray(sizes, np.float64)

    def dual(self, rows: Ints) -> Floats:
        """The a of f = sum of a[i] kernel(x[i], .), from the dual: a quadratic over a box."""
        if not (k := len(rows)):
            return np.zeros(0)
        scale, y = self.penalty * k, self.y[rows]
        curvature = self.gram[np.ix_(rows, rows)] / scale + self.smoothing * np.eye(k)

        def objective(a: Floats) -> tuple[float, Floats]:
            pulled = curvature @ a
            return float(a @ (pulled / 2 - y)), pulled - y

        options = {"ftol": 0, "gtol": 1e-11}
        found = minimize(objective, 0 * y, jac=True, bounds=[(-1, 1)] * k, options=options)
        if abs(np.clip(found.x - found.jac, -1, 1) - found.x).max() > 1e-5 * (1 + abs(y).max()):
            raise FitError("The kernel learner did not converge: give a larger penalty.")
        return found.x / scale

    def distances(self) -> Floats:
        """(n, n) in the kernel's feature space, and infinite between different labels."""
        squares = np.maximum(self.norms[:, None] ** 2 + self.norms**2 - 2 * self.gram, 0)
        np.fill_diagonal(squares, 0)
        return np.where(self.y[:, None] == self.y, np.sqrt(squares), np.inf)

    def lipschitz_bound(self, sizes: Array) -> Floats:
        """Lemma C.1, corrected: beta(k) = L^2 B (1 + H K^2 / lambda) / (lambda k)."""
        if not self.smoothing:
            raise InputError("The bound needs a smooth loss: give a smoothing above 0.")
        stiffness = 1 + self.norms.max() ** 2 / (self.smoothing * self.penalty)
        return self.scored_norms.mean() * stiffness / (self.penalty * np.asarray(sizes))
