"""GPUs as far as they can be emulated: which is picked, its precision, and its memory."""

import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from torch import nn

import dataworth
from dataworth.data import devices
from dataworth.data.devices import full_precision
from dataworth.training import contract
from dataworth.training.clients import worker_environments
from dataworth.training.convex import conjugate, newton
from dataworth.training.convex.costs import Costs, SolverKind
from dataworth.training.convex.householder import householder_qr
from dataworth.training.devices import describe_device, free_memory_share, pick_device

SUBSETS = [np.arange(start, start + 9) for start in range(30)]


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Card")
    monkeypatch.setattr(devices, "_run_trial_kernel", lambda _: None)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_working_gpu_is_picked_and_named(two_gpus):
    named = [describe_device(pick_device(name)) for name in ("auto", "cuda:1", "cpu")]
    assert named == ["cuda (Card)", "cuda:1 (Card)", "cpu"]


def test_a_gpu_that_torch_has_no_kernels_for_is_not_used(two_gpus, monkeypatch, caplog):
    def no_kernel(_):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(devices, "_run_trial_kernel", no_kernel)
    assert pick_device("auto").type == pick_device("auto").type == "cpu"
    assert ["no kernel image" in record.message for record in caplog.records] == [True]
    with pytest.raises(dataworth.InputError, match=r"device=cuda:1.*no kernel image.*device=cpu"):
        pick_device("cuda:1")


def test_local_workers_follow_the_learners_device(two_gpus, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 6)
    assert worker_environments(None, "cpu") == [{}] * 6
    assert worker_environments(None, "cuda:1") == [{}]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,3")
    for workers, gpus in ((None, "53"), (3, "535")):
        assert worker_environments(workers, "cuda") == [{"CUDA_VISIBLE_DEVICES": g} for g in gpus]


@pytest.fixture
def reduced_precision():
    torch.set_float32_matmul_precision("high")
    yield
    assert torch.get_float32_matmul_precision() == "high"
    torch.set_float32_matmul_precision("highest")


class Products(torch.overrides.TorchFunctionMode):
    """Notes whether TF32 is allowed at each float32 product."""

    def __init__(self):
        super().__init__()
        self.tf32 = []

    def __torch_function__(self, function, _, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        if ("matmul" in name or name in ("linear", "conv2d")) and args[0].dtype == torch.float32:
            self.tf32.append(torch.backends.cuda.matmul.allow_tf32)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("learner", ["logreg", {"name": "mlp", "epochs": 1}], ids=str)
def test_no_product_of_a_valuation_may_use_tf32(blobs, reduced_precision, monkeypatch, learner):
    monkeypatch.setattr("dataworth.training.threads.MOST_THREADS", 1)  # a mode is one thread's
    X, y, valid = blobs(12)
    with Products() as products:
        game = dataworth.game(X, y, valid=valid, learner=learner, device="cpu")
        assert game.players.control_features() is not None
        assert len(game([range(5), range(12)])) == 2
    assert products.tf32 and not any(products.tf32)


def test_no_product_of_the_train_command_may_use_tf32(cli, no_plots, reduced_precision):
    with Products() as products:
        cli("train", "data.n=12", "data.n_valid=20", "learner=mlp", "learner.epochs=1")
    assert products.tf32 and not any(products.tf32)


FLAGS_SCRIPT = """
import torch
from dataworth.data.devices import full_precision

B = torch.backends
new = hasattr(B, "fp32_precision")
names = ["B.cuda.matmul.allow_tf32", "B.cudnn.allow_tf32", "B.cudnn.benchmark"]
parts = ["cuda.matmul", "cudnn.conv", "cudnn.rnn", "mkldnn.matmul", "mkldnn.conv"] * new
names += [f"B.{part}.fp32_precision" for part in parts]
settings = ["pass", "B.cuda.matmul.allow_tf32 = B.cudnn.benchmark = True"]
settings += ["torch.set_float32_matmul_precision('medium')", "B.cudnn.allow_tf32 = False"]
settings += ["torch.set_float32_matmul_precision('highest')"]
settings += [f"B.{part}.fp32_precision = 'tf32'" for part in parts[:2]]
settings += ["B.fp32_precision = 'tf32'", "B.cudnn.conv.fp32_precision = 'ieee'"] * new


def read(name):
    try:
        return eval(name)
    except RuntimeError:
        return "unreadable"


for setting in settings:
    exec(setting)
    before = [read(name) for name in [*names, "torch.get_float32_matmul_precision()"]]
    with full_precision():
        assert list(map(read, names)) == [False] * 3 + ["ieee"] * len(parts), setting
        assert torch.get_float32_matmul_precision() == "highest", setting
    assert [read(name) for name in [*names, "torch.get_float32_matmul_precision()"]] == before
"""


def test_old_and_new_precision_settings_are_overridden_and_restored():
    """In a process of its own, as torch has no way back to its first settings."""
    done = subprocess.run([sys.executable, "-c", FLAGS_SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_precision_holds_until_the_last_thread_leaves(reduced_precision):
    entered, leave = threading.Event(), threading.Event()

    def first():
        with full_precision():
            entered.set()
            leave.wait()

    (thread := threading.Thread(target=first)).start()
    entered.wait()
    with full_precision():
        leave.set()
        thread.join()
        assert torch.get_float32_matmul_precision() == "highest"


def cramped_game(blobs, monkeypatch, fails, error=torch.OutOfMemoryError):
    """A game in chunks of two whose fits run out of memory when told, and its true utilities."""
    X, y, valid = blobs()
    game = dataworth.game(X, y, valid=valid, learner={"name": "mlp", "epochs": 1}, metric="brier")
    expected, fit = game(SUBSETS), game.trainer.fit

    def cramped(chunk):
        if fails(chunk):
            raise error
        return fit(chunk)

    monkeypatch.setattr(game.trainer, "fit", cramped)
    monkeypatch.setattr(game.trainer, "chunks", lambda s: list(np.arange(len(s)).reshape(-1, 2)))
    return game, expected


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError, RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_many_chunks_that_are_too_large_lower_the_share_once(blobs, monkeypatch, error):
    game, expected = cramped_game(blobs, monkeypatch, lambda chunk: len(chunk) > 1, error)
    np.testing.assert_allclose(game(SUBSETS), expected, rtol=1e-5)
    assert game.trainer.share == 0.5


def test_passing_shortages_never_end_a_run_and_chunks_grow_again(blobs, monkeypatch):
    shortages = []
    game, expected = cramped_game(blobs, monkeypatch, lambda _: shortages and shortages.pop())
    for _ in range(20):
        shortages.append(True)
        np.testing.assert_allclose(game(SUBSETS[:2]), expected[:2], rtol=1e-5)
    for _ in range(45):
        game(SUBSETS[:2])
    assert game.trainer.share == 1


def test_a_subset_that_never_fits_gets_one_line(blobs, monkeypatch):
    game, _ = cramped_game(blobs, monkeypatch, lambda _: True)
    with pytest.raises(dataworth.FitError, match=r"ran out for one subset of 9 rows"):
        game(SUBSETS)


@pytest.mark.parametrize(("free", "cached", "share"), [(60, 0, 1), (5, 0, 1 / 16), (5, 30, 1 / 2)])
def test_chunks_follow_the_memory_that_is_free(blobs, monkeypatch, free, cached, share):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 80))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: cached + 7)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 7)
    gpu = torch.device("cuda")
    monkeypatch.setattr(contract, "free_memory_share", lambda _: free_memory_share(gpu))
    X, y, valid = blobs()
    trainer = dataworth.game(X, y, valid=valid, learner="knn", device="cpu").trainer
    assert max(map(len, trainer.chunks(np.full(500, 9)))) == 128 * share


@pytest.mark.parametrize("seed", range(4))
def test_the_batched_qr_factors_badly_scaled_and_singular_matrices(seed):
    rng = np.random.default_rng(seed)
    A = torch.tensor(rng.normal(size=(7, 9, 5)) * 10.0 ** rng.integers(-3, 7, (9, 1)))
    A[0, :, 3:], A[1, :, 2], A[2] = 0, A[1, :, 0], 0
    Q, R = householder_qr(A)
    torch.testing.assert_close(Q @ R, A, rtol=0, atol=1e-14 * float(A.abs().max()))
    torch.testing.assert_close(Q.mT @ Q, torch.eye(5).double().expand(7, 5, 5))
    torch.testing.assert_close(R[3:].abs(), torch.linalg.qr(A[3:]).R.abs())


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("way", SolverKind)
def test_the_solvers_gpu_variants_find_the_same_models(blobs, monkeypatch, way, classes):
    monkeypatch.setattr(Costs, "solvers", lambda _, sizes: np.full(len(sizes), way))
    X, y, valid = blobs(40, 16, classes)
    options = {"valid": valid, "metric": "brier" if classes else "r2", "device": "cpu"}
    expected = dataworth.game(X, y, **options)(SUBSETS)
    monkeypatch.setitem(conjugate.CHECK_INTERVAL, "cpu", conjugate.CHECK_INTERVAL["cuda"])
    monkeypatch.setattr(newton, "batched_qr", householder_qr)
    np.testing.assert_allclose(dataworth.game(X, y, **options)(SUBSETS), expected, atol=1e-5)


def noisy(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 6), nn.AlphaDropout(0.3), nn.Linear(6, outputs))


@pytest.mark.parametrize("trainer", ["vmap", "lightning"])
def test_a_dask_worker_with_threads_gives_the_utilities_of_one_process(blobs, trainer):
    from distributed import Client, LocalCluster

    from dataworth.training.cluster import Clustered

    X, y, valid = blobs()
    learner = {"name": "module", "model": noisy, "epochs": 8}
    game = dataworth.game(X, y, valid=valid, learner=learner, trainer=trainer, metric="brier")
    cores = torch.get_num_threads()
    with (
        LocalCluster(
            n_workers=1,
            threads_per_worker=4,
            processes=False,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        spread = Clustered(game, client)(SUBSETS[:8])
    torch.set_num_threads(cores)
    np.testing.assert_array_equal(spread, game(SUBSETS[:8]))
