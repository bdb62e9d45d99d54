"""One Lightning fit that is sealed off: no banners, no cluster detection, no exit on a signal."""

import logging
import signal
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from dataworth.errors import InputError, first_line

NO_EXTRAS = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "limit_val_batches": 0,
}
LOGGERS = ("pytorch_lightning", "lightning_fabric", "lightning.pytorch", "lightning.fabric")


@dataclass(frozen=True)
class Setup:
    """What a module's `configure_optimizers` and its callbacks came to."""

    optimizers: tuple[str, ...]
    rates: tuple[float, ...]  # of each group of parameters, before any scheduler changes them
    schedulers: tuple[str, ...]
    monitors: tuple[str, ...]  # the logged figures that steer training

    @property
    def learns(self) -> bool:
        return any(self.rates) or not self.rates  # an optimiser may have no learning rate


class _SetUpError(Exception):
    """Ends a fit before its first step."""


def setup_of(module: Any, batches: Iterable[object], options: Mapping[str, Any]) -> Setup:
    """By starting a fit, as only then has a module a trainer to ask. Nothing is trained."""

    class Stop(lightning_of(module).Callback):  # type: ignore[misc]
        def on_fit_start(self, trainer: Any, _: Any) -> None:
            groups = [group for own in trainer.optimizers for group in own.param_groups]
            rates = [
                group.get("max_lr", group.get("initial_lr", group.get("lr"))) for group in groups
            ]
            configs = trainer.lr_scheduler_configs
            monitors = [config.monitor for config in configs if config.reduce_on_plateau]
            steering = [c for c in trainer.callbacks if c not in trainer.checkpoint_callbacks]
            monitors += [getattr(callback, "monitor", None) for callback in steering]
            setup = Setup(
                tuple(type(own).__name__ for own in trainer.optimizers),
                tuple(float(rate) for rate in rates if rate is not None),
                tuple(type(config.scheduler).__name__ for config in configs),
                tuple(filter(None, monitors)),
            )
            raise _SetUpError(setup)

    options = {**options, "logger": False, "callbacks": [*options["callbacks"], Stop()]}
    try:
        run_fit(module, batches, options, {})
    except _SetUpError as stop:
        return stop.args[0]
    except Exception as error:  # the user's code or options
        raise InputError(
            f"Lightning cannot start a fit ({first_line(error)}): check the trainer's options, "
            "and your module's configure_optimizers."
        ) from error
    raise AssertionError("The fit did not start.")


def lightning_of(module: object) -> Any:
    """The one of Lightning's two packages that a module comes from. They do not mix."""
    base = next(kind for kind in type(module).__mro__ if kind.__name__ == "LightningModule")
    return import_module(base.__module__.partition(".core")[0])


def run_fit(
    module: object,
    batches: Iterable[object],
    trainer_options: Mapping[str, object],
    fit_options: Mapping[str, object],
) -> None:
    """Fit `module` in this process alone. Ctrl-C and SIGTERM raise `KeyboardInterrupt`.

    Under SLURM, Lightning would take the job's tasks for its own processes, and would resume from
    any `hpc_ckpt_*.ckpt` in its root folder. So it gets a plain environment and an empty folder.
    """
    package = lightning_of(module)
    environment = import_module(f"{package.__name__}.plugins.environments").LightningEnvironment()
    with _quietly(), tempfile.TemporaryDirectory() as empty:
        trainer = package.Trainer(
            **{**NO_EXTRAS, **trainer_options}, plugins=[environment], default_root_dir=empty
        )
        on_ctrl_c = signal.getsignal(signal.SIGINT)
        try:
            trainer.fit(module, batches, **fit_options)
        except SystemExit as stop:
            if isinstance(stop.__context__, KeyboardInterrupt):
                signal.signal(signal.SIGINT, on_ctrl_c)  # Lightning ignores it while it exits
                raise stop.__context__ from None
            if not trainer.received_sigterm:
                raise
        if trainer.received_sigterm:  # in the last step, Lightning only takes note of it
            raise KeyboardInterrupt


@contextmanager
def _quietly() -> Iterator[None]:
    """Without Lightning's banners and tips, which it would print for every subset."""
    loggers = [logging.getLogger(name) for name in LOGGERS]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"(pytorch_)?lightning|torchmetrics")
        try:
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
