"""Smooth witnesses: logistic regression by folds, and kernel ridge with exact leave-one-out."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import blas, cholesky, lapack
from scipy.optimize import minimize

from dataworth.arrays import Array, Floats, Ints, Matrix
from dataworth.data.matrices import is_sparse, squared_norms
from dataworth.data.neighbours import squared_distances

FOLDS = 5
MOST_ROWS = 25_000  # that the models learn from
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


def views(X: Matrix, importance: Floats) -> Iterator[Matrix]:
    """Three geometries: the features as given, and their z-scores or ranks by importance."""
    weight = np.sqrt(importance).astype(np.float32)
    yield _unit(X)
    if is_sparse(X):  # beside so many zeros, a rank tells little more than a sign
        yield from (_unit(_sparse_scores(own, weight)) for own in (X, X.sign()))
        return
    yield _unit(_scores(X).clip(-5, 5) * weight)
    ranks = X.copy()
    for place in np.flatnonzero(((X > 0) & (X < 1)).any(0)):  # two values are their own ranks
        _, level, counts = np.unique(X[:, place], return_inverse=True, return_counts=True)
        ranks[:, place] = (counts.cumsum() - counts / 2)[level]
    yield _unit(_scores(ranks) * weight)


def logistic(X: Matrix, y: Ints, rng: np.random.Generator) -> Array:
    """(n, classes) probabilities. The folds' models are solved together, in one product."""
    order, fold, classes = rng.permutation(len(y)), np.empty(len(y), np.int64), y.max() + 1
    fold[order[np.argsort(y[order], kind="stable")]] = np.arange(len(y)) % FOLDS
    seen = order[:MOST_ROWS]
    A, Y = X[seen], np.eye(classes, dtype=X.dtype)[y[seen]].T
    taught = (fold[seen] != np.arange(FOLDS)[:, None, None]).astype(X.dtype)  # (folds, 1, rows)
    penalty = 2.0 if classes == 2 else 1.0  # scikit-learn's, which fits one logit on two classes

    def logs(theta: Floats, rows: Matrix) -> Array:
        """(folds, classes, rows) logarithms of the probabilities."""
        W = theta.reshape(FOLDS * classes, -1).astype(X.dtype)
        M = (W[:, :-1] @ rows.T + W[:, -1:] / 4).reshape(FOLDS, classes, -1)
        M -= M.max(1, keepdims=True)
        return M - np.log(np.exp(M).sum(1, keepdims=True))

    def objective(theta: Floats) -> tuple[float, Floats]:
        L, slopes = logs(theta, A), theta.reshape(FOLDS * classes, -1)[:, :-1]
        G = ((np.exp(L) - Y) * taught).reshape(FOLDS * classes, -1)
        loss = penalty * np.square(slopes).sum() / 2 - (L * Y * taught).sum(dtype=np.float64)
        return loss, np.column_stack([G @ A + penalty * slopes, G.sum(1) / 4]).ravel()

    start, options = np.zeros(FOLDS * classes * (X.shape[1] + 1)), {"ftol": 1e-5, "maxiter": 60}
    theta = minimize(objective, start, method="L-BFGS-B", jac=True, options=options).x
    blocks = np.array_split(np.arange(len(y)), 1 + len(y) // BLOCK)
    return np.exp(np.concatenate([logs(theta, X[b])[fold[b], :, b - b[0]] for b in blocks]))


def kernel_ridges(X: Matrix, y: Ints, rng: np.random.Generator) -> Iterator[Floats]:
    """(n, classes) predictions of each row's indicators from all other rows, for several models."""
    Y = np.eye(y.max() + 1, dtype=np.float32)[y]
    shares = Y.mean(0)
    if X.shape[0] > EXACT:
        yield shares + _by_landmarks(X, Y - shares, rng.permutation(X.shape[0]))
        return
    squares = squared_distances(X, X)
    np.fill_diagonal(squares, 0)
    for gram in (kernel(squares) for kernel in KERNELS):
        for penalty in PENALTIES:
            lower = cholesky(gram + penalty * np.eye(X.shape[0], dtype=X.dtype), lower=True)
            root = lapack.strtri(lower, lower=True)[0]  # root' root is the inverse
            yield Y - root.T @ (root @ (Y - shares)) / np.square(root).sum(0)[:, None]


def _by_landmarks(X: Matrix, Y: Array, order: Ints) -> Array:
    """The same for the first kernel, in the span of a few rows (Nyström): linear in the rows."""
    kernel, landmarks = KERNELS[0], X[order[:LANDMARKS]]
    own = kernel(squared_distances(landmarks, landmarks)).astype(np.float64)
    centre = own.mean(0).astype(X.dtype)  # without it, float32 sums would drown the small axes
    seen, unseen = (np.array_split(r, 1 + len(r) // BLOCK) for r in np.split(order, [MOST_ROWS]))

    def features(rows: Ints) -> Array:
        return kernel(squared_distances(X[rows], landmarks)) - centre

    blocks = list(map(features, seen))
    normal = (
        own + 1e-6 * min(X.shape[0], MOST_ROWS) * np.eye(len(own)) + sum(F.T @ F for F in blocks)
    )
    root = lapack.dtrtri(cholesky(normal, lower=True), lower=True)[0]  # root' root is the inverse
    moments = sum(F.T @ Y[rows] for F, rows in zip(blocks, seen, strict=True))
    slopes, guesses = (root.T @ (root @ moments)).astype(X.dtype), np.empty_like(Y)
    for F, rows in zip(blocks, seen, strict=True):
        whitened = blas.strmm(1.0, root, F.T, lower=True)
        leverage = np.minimum(np.einsum("kn,kn->n", whitened, whitened), 0.99)[:, None]
        guesses[rows] = Y[rows] - (Y[rows] - F @ slopes) / (1 - leverage)
    for rows in unseen:
        guesses[rows] = features(rows) @ slopes
    return guesses


def _scores(X: Matrix) -> Array:
    X = X - X.mean(0, np.float64).astype(X.dtype)
    X /= np.sqrt(np.einsum("ij,ij->j", X, X) / X.shape[0])
    return X


def _sparse_scores(X: Matrix, weight: Array) -> Matrix:
    """Weighted z-scores, but for their shift, which no distance shows."""
    spread = np.sqrt(np.maximum(X.power(2).mean(0) - np.square(X.mean(0)), 1e-12))
    X = X.copy()
    X.data = (X.data / spread[X.indices]).clip(-5, 5) * weight[X.indices]
    return X


def _unit(X: Matrix) -> Matrix:
    X = X if is_sparse(X) else X - X.mean(0)
    return X / (np.sqrt(squared_norms(X).mean() - np.square(X.mean(0)).sum()) or 1)
