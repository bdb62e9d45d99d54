"""Smooth witnesses: logistic regression by folds, and kernel ridge with exact leave-one-out."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from dataworth.arrays import Array, Floats, Ints

FOLDS = 5
MOST_ROWS = 20_000  # behind one logistic model
EXACT = 2500  # rows up to which a kernel is kept whole
LANDMARKS = 1000
BLOCK = 4096

# Functions of the squared distance, where rows have a mean squared norm of 1.
Kernel = Callable[[Array], Array]
KERNELS: tuple[Kernel, ...] = (
    lambda squares: np.exp(-np.sqrt(squares)),
    lambda squares: np.exp(-0.3 * squares),
    lambda squares: np.exp(-1.5 * squares),
)
PENALTIES = (0.3, 1.5)


def views(X: Array, importance: Floats) -> Iterator[Array]:
    """Three geometries: the features as given, and their z-scores or ranks by importance."""
    weight = np.sqrt(importance).astype(np.float32)
    yield _unit(X)
    yield _unit(((X - X.mean(0)) / X.std(0)).clip(-5, 5) * weight)
    ranks = np.empty_like(X)
    for place, column in enumerate(X.T):
        _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[:, place] = (counts.cumsum() - counts / 2)[level]
    yield _unit(ranks / ranks.std(0) * weight)


def logistic(X: Array, y: Ints, rng: np.random.Generator) -> Floats:
    """(n, classes) probabilities. A rare class may be missing from a fold."""
    order, fold = rng.permutation(len(y)), np.empty(len(y), np.int64)
    fold[order[np.argsort(y[order], kind="stable")]] = np.arange(len(y)) % FOLDS
    chances = np.zeros((len(y), y.max() + 1))
    for k in np.unique(fold):
        seen, unseen = order[fold[order] != k][:MOST_ROWS], np.flatnonzero(fold == k)
        if len(held := np.unique(y[seen])) == 1:
            chances[unseen, held[0]] = 1
            continue
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression().fit(X[seen], y[seen])
        chances[np.ix_(unseen, held)] = model.predict_proba(X[unseen])
    return chances


def kernel_ridges(X: Array, y: Ints, rng: np.random.Generator) -> Iterator[Floats]:
    """(n, classes) predictions of each row's indicators from all other rows, for several models."""
    Y = np.eye(y.max() + 1, dtype=np.float32)[y]
    shares = Y.mean(0)
    if len(X) > EXACT:
        yield shares + _by_landmarks(X, Y - shares, X[rng.permutation(len(X))[:LANDMARKS]])
        return
    squares = _squared_distances(X, X)
    np.fill_diagonal(squares, 0)
    for gram in (kernel(squares) for kernel in KERNELS):
        for penalty in PENALTIES:
            lower = cholesky(gram + penalty * np.eye(len(X), dtype=X.dtype), lower=True)
            root = lapack.strtri(lower, lower=True)[0]  # root' root is the inverse
            yield Y - root.T @ (root @ (Y - shares)) / np.square(root).sum(0)[:, None]


def _by_landmarks(X: Array, Y: Array, landmarks: Array) -> Floats:
    """The same for the first kernel, in the span of a few rows (Nyström): linear in the rows."""
    kernel, blocks = KERNELS[0], [slice(at, at + BLOCK) for at in range(0, len(X), BLOCK)]
    own = kernel(_squared_distances(landmarks, landmarks)).astype(np.float64)
    centre = own.mean(0).astype(X.dtype)  # without it, float32 sums would drown the small axes

    def features(block: slice) -> Array:
        return kernel(_squared_distances(X[block], landmarks)) - centre

    normal, moments = own + 1e-6 * len(X) * np.eye(len(own)), np.zeros((len(own), Y.shape[1]))
    for block in blocks:
        F = features(block)
        normal += F.T @ F
        moments += F.T @ Y[block]
    root = solve_triangular(cholesky(normal, lower=True), np.eye(len(own)), lower=True)
    slopes, guesses = root @ moments, []
    for block in blocks:
        whitened = features(block) @ root.T.astype(X.dtype)
        leverage = np.minimum(np.square(whitened).sum(1, keepdims=True), 0.99)
        guesses.append(Y[block] - (Y[block] - whitened @ slopes) / (1 - leverage))
    return np.concatenate(guesses)


def _squared_distances(A: Array, B: Array) -> Array:
    return np.maximum(np.square(A).sum(1)[:, None] + np.square(B).sum(1) - 2 * A @ B.T, 0)


def _unit(X: Array) -> Array:
    X = X - X.mean(0)
    return X / (np.sqrt(np.square(X).sum(1).mean()) or 1)
