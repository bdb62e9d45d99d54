"""One Lightning fit that is sealed off: no banners, no cluster detection, no exit on a signal."""

import logging
import signal
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

NO_EXTRAS = {
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
    "limit_val_batches": 0,
}
LOGGERS = ("pytorch_lightning", "lightning_fabric", "lightning.pytorch", "lightning.fabric")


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
