"""What every command's job has: checked settings, a folder, a problem and a W&B run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from dataworth import catalog
from dataworth.cli.launch import settings
from dataworth.cli.tracking import Tracker
from dataworth.errors import InputError
from dataworth.settings import Natural, check

if TYPE_CHECKING:
    from dataworth.report.result import Result
    from dataworth.training.problem import Problem


class Job:
    """The slow parts are made on first use, so that a mistake in a setting is answered at once."""

    def __init__(self, config: dict[str, Any], folder: Path, stack: ExitStack) -> None:
        check("seed", config["seed"], Natural)
        self.config, self.folder, self.stack = config, folder, stack
        self.logger = catalog.choose("logger", config["logger"])()

    @cached_property
    def problem(self) -> "Problem":
        from dataworth.data.load import load
        from dataworth.training.problem import Problem
        from dataworth.training.recipe import Recipe

        recipe = Recipe.of({key: self.config.get(key) for key in Recipe.KEYS})
        return Problem(load(self.config["data"], recipe.task), recipe)

    @cached_property
    def tracker(self) -> Tracker:
        return self.stack.enter_context(self.logger.start(self.config, self.folder))

    def finish(self, result: "Result") -> None:
        """Save and print the result, then log it. Local files come first, whatever W&B does."""
        result.about["config"] = self.config
        result.save(self.folder, self.problem.data if "problem" in vars(self) else None)
        print(result)
        self._list_files()
        self.tracker.table(Path(result.table).stem + "/table", result.columns())
        self.tracker.summarise(result.metrics())

    def _list_files(self) -> None:
        here = Path.cwd()
        folder = self.folder.relative_to(here) if self.folder.is_relative_to(here) else self.folder
        files = sorted(path.name for path in self.folder.glob("[!.]*") if path.is_file())
        print("\nFiles:", *(f"  {folder / name}" for name in files), sep="\n")


@contextmanager
def started(composed: DictConfig) -> Iterator[Job]:
    """A job in the folder that Hydra made. A refused job leaves no folder behind."""
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    if (folder / "summary.json").exists():
        raise InputError(f"hydra.run.dir={folder} already holds a run: name a new folder.")
    try:
        with ExitStack() as stack:
            yield Job(settings(composed, str(hydra.job.config_name)), folder, stack)
    finally:
        with suppress(OSError):
            folder.rmdir()
