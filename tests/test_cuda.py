"""Device placement. With a GPU, its utilities are held to the CPU's."""

import numpy as np
import pytest
import torch

import dataworth
from dataworth.games import Subsets
from dataworth.training import threads
from dataworth.training.convex.costs import Costs, SolverKind
from dataworth.training.effects.game import EffectsGame

LEARNERS = [
    "auto",
    "knn",
    {"name": "mlp", "dropout": 0.2, "epochs": 3, "batch_size": 16},
    {"name": "cnn", "optimizer": "sgd", "lr": 0.02},
]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def utilities(blobs, classes, **options):
    X, y, (Xv, yv) = blobs(60, 36, classes)
    metric = "brier" if classes else "r2"
    game = dataworth.game(
        X.reshape(-1, 6, 6), y, valid=(Xv.reshape(-1, 6, 6), yv), metric=metric, **options
    )
    subsets = [np.arange(size) for size in (0, 1, 2, 5, 20, 22, 60)]
    return np.append(game(subsets), game.extended(np.arange(9), np.arange(9, 12)))


def same_with_a_wrong_default_device(blobs, monkeypatch, classes, **options):
    """A tensor made without our device lands on `meta`, where using it raises as on a GPU."""
    monkeypatch.setattr(threads, "MOST_THREADS", 1)  # the default device is this thread's alone
    expected = utilities(blobs, classes, device="cpu", **options)
    with torch.device("meta"):
        np.testing.assert_allclose(utilities(blobs, classes, device="cpu", **options), expected)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_every_tensor_is_made_on_the_chosen_device(blobs, monkeypatch, learner, classes):
    monkeypatch.setattr(Costs, "extension", lambda *_: 0.0)
    same_with_a_wrong_default_device(blobs, monkeypatch, classes, learner=learner)


@pytest.mark.parametrize("way", SolverKind)
def test_every_convex_way_stays_on_the_chosen_device(blobs, monkeypatch, way):
    monkeypatch.setattr(Costs, "solvers", lambda _, sizes: np.full(len(sizes), way))
    same_with_a_wrong_default_device(blobs, monkeypatch, 3)


@pytest.mark.parametrize("device", ["cuda:99", "tpu"])
def test_a_device_that_is_not_there_is_refused(blobs, device):
    with pytest.raises(dataworth.InputError, match=f"device={device}"):
        utilities(blobs, 2, device=device)


@needs_gpu
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_a_gpu_gives_the_cpus_utilities(blobs, learner, classes):
    cpu, gpu = (utilities(blobs, classes, learner=learner, device=d) for d in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu, cpu, atol=1e-3)


@needs_gpu
@pytest.mark.parametrize("learner", LEARNERS[2:], ids=str)
def test_vmap_matches_lightning_on_a_gpu(blobs, learner):
    options = {"learner": learner, "device": "cuda"}
    stacked, single = (utilities(blobs, 3, trainer=t, **options) for t in ("vmap", "lightning"))
    np.testing.assert_allclose(stacked, single, atol=1e-4)


def effects(blobs, classes, learner, metric, device):
    X, y, (Xv, yv) = blobs(300, 36, classes)
    setup = {"valid": (Xv.reshape(-1, 6, 6), yv), "learner": learner, "metric": metric}
    game = EffectsGame(dataworth.game(X.reshape(-1, 6, 6), y, device=device, **setup), np.ones(301))
    subsets = Subsets.of([np.arange(size) for size in (0, 1, 2, 9, 140, 200)], 300)
    return next(game.stream(subsets, game.pieces(subsets)))


EFFECTS = [(0, "auto", "r2"), (2, "auto", "f1"), (3, "auto", "auroc"), (3, LEARNERS[3], "brier")]


@pytest.mark.parametrize("case", EFFECTS, ids=str)
def test_effects_stay_on_the_chosen_device(blobs, monkeypatch, case):
    monkeypatch.setattr(threads, "MOST_THREADS", 1)
    expected = effects(blobs, *case, "cpu")
    with torch.device("meta"):
        np.testing.assert_allclose(effects(blobs, *case, "cpu"), expected)


@needs_gpu
@pytest.mark.parametrize("case", EFFECTS, ids=str)
def test_effects_on_a_gpu_are_the_cpus(blobs, case):
    found, expected = (effects(blobs, *case, device) for device in ("cuda", "cpu"))
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)
