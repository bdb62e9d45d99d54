"""Train one learner with a real Lightning `Trainer`, and score it on held-out rows."""

import pickle
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from dataworth.arrays import Ints
from dataworth.data.dataset import Dataset, Rows
from dataworth.data.sparse import dense
from dataworth.errors import InputError, first_line
from dataworth.games import Subsets
from dataworth.learners.network import Network
from dataworth.learners.own import trains_itself
from dataworth.report.training import Training
from dataworth.training.contract import SubsetTrainer
from dataworth.training.networks.lightning import NO_EXTRAS, LightningTrainer, lightning_of, quietly
from dataworth.training.problem import Problem
from dataworth.valuation.run import Progress, Watcher

CHECKPOINT, FORMAT = "model.ckpt", 1


def rows_of(subset: str | None, data: Dataset) -> Ints:
    """The pool rows whose ids a selection file lists, or all of them."""
    if subset is None:
        return np.arange(len(data.pool))
    path = Path(subset).expanduser()
    names = _ids(path / "selection.csv" if path.is_dir() else path)
    # An id that looks like a formula was written with an apostrophe in front.
    places = {
        f"{mark}{name}": row for mark in ("'", "") for row, name in enumerate(data.ids.tolist())
    }
    for name in names:
        if name not in places:
            raise InputError(
                f"subset={subset} lists the id {name!r}, which {data.name} lacks: give the same "
                "data settings as the run that made it."
            )
    rows = np.unique([places[name] for name in names]).astype(np.int64)
    if len(np.unique(data.pool.y[rows])) < (2 if data.n_classes else 1):
        raise InputError(f"subset={subset} holds no rows or only one class: choose more rows.")
    return rows


def _ids(path: Path) -> list[str]:
    from dataworth.data.tables.files import read_table
    from dataworth.data.tables.options import Options
    from dataworth.files import existing_file

    cells = read_table(existing_file("subset", str(path)), Options(header=True)).cells
    column = next((name for name in cells if str(name).strip().lower() == "id"), None)
    if column is None:
        raise InputError(f"subset={path} has no column called id: give a selection.csv.")
    return [str(name).strip() for name in cells[column].tolist()]


def prepared(problem: Problem) -> tuple[Problem, SubsetTrainer]:
    """A torch learner gets a Lightning trainer, which takes dense features."""
    if not isinstance(problem.learner, Network):
        return problem, problem.trainer
    data, recipe = dense(problem.data), problem.recipe
    own = LightningTrainer(problem.learner, data.pool, data.n_classes, recipe.device, recipe.seed)
    return replace(problem, data=data), own


def train(
    problem: Problem,
    own: SubsetTrainer,
    rows: Ints,
    folder: Path,
    logger: Any,
    resume: bool,
    watch: Watcher,
) -> Training:
    """`problem` and `own` are as `prepared` gives them."""
    data, about = problem.data, problem.about
    if isinstance(own, LightningTrainer):
        scores, history = _with_lightning(
            data, own, rows, folder / CHECKPOINT, logger, resume, watch
        )
        notes = []
    else:
        scores, history = _by_games(problem, rows), []
        notes = [f"learner={problem.learner_name} is not a torch model, so it has no checkpoint."]
    if data.valid is None:
        scores = _by_games(problem, rows) | scores if history else scores
        notes.append(
            "No validation rows were given, so the validation figures are cross-validated."
        )
    return Training(scores, len(rows), len(data.pool), history, about, notes)


def _by_games(problem: Problem, rows: Ints) -> dict[str, float]:
    scores = {}
    for metric in ("accuracy", "f1") if problem.data.n_classes else ("r2", "mse"):
        games = (other := problem.with_metric(metric)).game, other.test_game
        for role, game in zip(("valid", "test"), games, strict=True):
            if game is not None:
                scores[f"{role}/{metric}"] = (-1 if metric == "mse" else 1) * float(game([rows])[0])
    return scores


def _with_lightning(
    data: Dataset,
    own: LightningTrainer,
    rows: Ints,
    checkpoint: Path,
    logger: Any,
    resume: bool,
    watch: Watcher,
) -> tuple[dict[str, float], list[dict[str, float]]]:
    from dataworth.learners.lightning import Scored

    subset = own.trainable(Subsets.of([rows], len(data.pool)))
    module = own.module(subset, measured=True)
    package, history, start = lightning_of(module), [], time.perf_counter()

    class Keeper(package.Callback):  # type: ignore[misc, name-defined]
        """Saves after each epoch, with plain data only, so that `weights_only=True` loads it."""

        def on_train_epoch_end(self, trainer: Any, _: Any) -> None:
            logged = {name: float(value) for name, value in trainer.callback_metrics.items()}
            history.append({"epoch": trainer.current_epoch + 1, **logged})
            trainer.save_checkpoint(checkpoint)
            watch(
                Progress(0, time.perf_counter() - start, len(history) / own.learner.epochs, np.inf)
            )

        def on_save_checkpoint(self, _: Any, __: Any, saved: dict[str, Any]) -> None:
            saved.pop("hyper_parameters", None)  # the user's module may keep any object there
            classes = None if data.classes is None else data.classes.tolist()
            saved["dataworth"] = {"format": FORMAT, "classes": classes, "history": history}

        def on_load_checkpoint(self, _: Any, __: Any, saved: dict[str, Any]) -> None:
            history.extend(saved["dataworth"]["history"])

    fit: dict[str, Any] = {}
    extras = {"callbacks": [Keeper()], "logger": logger(package) or False, "log_every_n_steps": 1}
    if (
        data.valid is not None
        and type(module).validation_step is not package.LightningModule.validation_step
    ):
        fit["val_dataloaders"], extras["limit_val_batches"] = _batches(data.valid, own), 1.0
    if resume and checkpoint.exists():
        fit |= {"ckpt_path": _readable(checkpoint, own.learner.epochs), "weights_only": True}
    own.train(module, subset, fit, **extras)
    scored = Scored(module, own.shape) if trains_itself(own.initial) else module
    scores: dict[str, float] = {}
    with quietly():
        judge = lightning_of(scored).Trainer(
            **NO_EXTRAS | own.placement | {"limit_val_batches": 1.0}
        )
        for run, held in ((judge.validate, data.valid), (judge.test, data.test)):
            if held is not None:
                scores |= run(scored, _batches(held, own), verbose=False)[0]
    return scores, history


def _batches(rows: Rows, own: LightningTrainer) -> Any:
    X = torch.tensor(rows.X, dtype=own.dtype)
    y = torch.tensor(rows.y, dtype=None if own.classes else own.dtype)
    parts = torch.arange(len(y)).tensor_split(1 + len(y) // 256)
    return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(X, y), None, sampler=parts)


def _readable(checkpoint: Path, epochs: int) -> Path:
    try:
        done = len(torch.load(checkpoint, "cpu", weights_only=True)["dataworth"]["history"])
    except (OSError, RuntimeError, EOFError, KeyError, pickle.UnpicklingError) as error:
        raise InputError(f"{checkpoint} is damaged ({first_line(error)}): train again.") from error
    if done > epochs:
        raise InputError(f"learner.epochs={epochs} is below the {done} already trained: give more.")
    return checkpoint
