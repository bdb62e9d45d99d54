"""One job on one pool, in a process of its own, beside its peer."""

import multiprocessing
import pkgutil
import resource
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import pairwise_distances

import dataworth
from benchmarks.product.loops import Tally, fit_seconds, quickest
from benchmarks.product.shapes import make
from benchmarks.timing import command, cpu_timed, peer, threads
from dataworth.data.dataset import Rows
from dataworth.problem.backend import Backend

KEYS = {"value": "method", "select": "selector", "diagnose": "defect"}
OPEN_ENDED = 1.0  # seconds given to a job that would go on for as long as it may
WHOLE = ("knn_shapley", "influence", "mislabel", "lava", "random", "facility", "kcenter")
PATIENCE = 150  # seconds


@dataclass(frozen=True)
class Cell:
    command: str
    name: str
    n: int
    shape: str = "plain"
    learner: str = "auto"

    @property
    def settings(self):
        own = {KEYS[self.command]: self.name, "learner": self.learner}
        if self.command == "select":
            own |= {"k": 3 if self.name == "exhaustive" else min(self.n // 5, 100), "check": False}
        if self.command == "diagnose":
            own |= {"verdict": self.name == "core"}
        if self.name == "exhaustive":
            own["fits"] = 10**6
        # Set-up counts against us, so larger pools and dearer fits get longer to repay it.
        longer = 1 + (self.shape != "plain") + (self.n >= 10_000) + 3 * (self.n >= 100_000)
        return own if self.name in WHOLE else own | {"seconds": OPEN_ENDED * longer}


@dataclass(frozen=True)
class Figures:
    seconds: float
    memory: float  # GB
    theirs: float | None = None  # seconds

    @property
    def ratio(self):
        return self.theirs and self.theirs / self.seconds


def in_python(cell):
    """Figures on one thread, or the text of a refusal."""
    context = multiprocessing.get_context("forkserver")
    ours = [module.name for module in pkgutil.walk_packages(dataworth.__path__, "dataworth.")]
    slow = [name for name in ours if ".cli" not in name and "learners.lightning" not in name]
    context.set_forkserver_preload([__name__, "torch._dynamo", "sklearn.ensemble", *slow])
    with context.Pool(1) as pool:
        try:
            figures = pool.apply_async(_measured, [cell]).get(PATIENCE)
        except multiprocessing.TimeoutError:
            return f"over {PATIENCE} s"
        except dataworth.InputError:
            figures = "refused"
        except Exception as error:
            figures = f"failed: {str(error).splitlines()[-1]}"
        pool.close()
        pool.join()
    return figures


def as_command(cell):
    """Figures of the whole process on all cores, with its report and offline W&B."""
    X, y, (Xv, yv) = make(cell.shape, cell.n)
    caps = ("fits", "seconds")
    words = [f"{'budget.' * (k in caps)}{k}={v}" for k, v in cell.settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        valid = {} if cell.name == "mislabel" else {"X_valid": Xv, "y_valid": yv}
        np.savez(file := Path(folder, "rows.npz"), X_train=X, y_train=y, **valid)
        data = "data=arrays", f"data.path={file}"
        return Figures(*command(f"{cell.command}.py", Path(folder, "run"), *data, *words))


def _measured(cell):
    warnings.simplefilter("ignore")
    X, y, valid = make(cell.shape, cell.n)
    job, tally = getattr(dataworth, cell.command), Tally(cell.name == "double_greedy")
    with threads(1):
        few = Rows(np.eye(8), np.arange(8) % 2)  # so that both sides have loaded their code
        dataworth.value(few.X, few.y, method="loo")
        fit_seconds("auto", few, few)
        Backend.wrap = staticmethod(tally.wrap)
        given = None if cell.name == "mislabel" else valid  # it would learn from them too
        unchecked = {"fidelity": False} if cell.command == "value" else {}  # as the peers are
        seconds, result = cpu_timed(job, X, y, valid=given, **cell.settings, **unchecked)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        return Figures(seconds, memory, _theirs(cell, result, tally, X, y, valid))


def _theirs(cell, result, tally, X, y, valid):
    name = getattr(result, "method", cell.name)  # `auto` says what it chose
    if name == "random":
        return None
    if tally.counts and name not in (*WHOLE, "oob"):
        return tally.seconds(cell.learner)
    X, Xv = (part.astype("f4").toarray() if issparse(part) else part for part in (X, valid[0]))
    if name == "oob":
        bag = np.random.default_rng(0).integers(cell.n, size=cell.n)
        rows, out = Rows(X, y), np.setdiff1d(np.arange(cell.n), bag)
        return result.fits * fit_seconds(cell.learner, rows[bag], rows[out])
    if name == "kcenter":
        return quickest(lambda: _farthest_first(X, y, cell.settings["k"]))
    if not _peer_can(name, cell):
        return None
    arrays = {"X": X.reshape(len(X), -1), "y": y, "Xv": Xv.reshape(len(Xv), -1), "yv": valid[1]}
    found = peer("product.py", arrays, job=name, k=cell.settings.get("k"), model="forest")
    return found["seconds"]


def _peer_can(name, cell):
    """pyDVL's KNN-Shapley takes classes only. The others need a table that must fit in memory."""
    return {
        "knn_shapley": cell.shape != "regression",
        "influence": cell.shape != "text" and cell.learner == "auto",
        "facility": cell.n <= 10_000,
    }.get(name, name == "mislabel")


def _farthest_first(X, y, k):
    for own in (X[y == label] for label in np.unique(y)):
        nearest = pairwise_distances(own, own[:1])[:, 0]
        for _ in range(k * len(own) // len(y)):
            nearest = np.minimum(nearest, pairwise_distances(own, own[[nearest.argmax()]])[:, 0])
