"""What every command's job has: checked settings, a folder, a problem and a W&B run."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from dataworth import catalog
from dataworth.cli import aside
from dataworth.cli.folder import CHECKPOINT, claimed, shown
from dataworth.cli.launch import settings
from dataworth.cli.record import Record, config_dir
from dataworth.cli.sweep import note_outcome
from dataworth.cli.tracking import Tracker
from dataworth.report import plots
from dataworth.settings import Count, Natural, check

if TYPE_CHECKING:
    from dataworth.games.piecewise import Piecewise
    from dataworth.report.result import Result
    from dataworth.training.problem import Problem
    from dataworth.budget import Budget

LONG = 10.0  # modelled core-seconds from which a run states its cost before it starts
CORE_SHARE = 0.7  # of a core's modelled speed that each of several gives, side by side


class DryRun(Exception):
    """Ends a job once it has stated its cost."""


class Job:
    """The slow parts are made on first use, so that a mistake in a setting is answered at once."""

    def __init__(self, record: Record, folder: Path, stack: ExitStack) -> None:
        self.record, self.config, self.folder, self.stack = record, record.config, folder, stack
        for key, hint in {"seed": Natural, "repeats": Count, "dry_run": bool}.items():
            check(key, self.config[key], hint)
        self.told: set[str] = set()
        self.logger = catalog.choose("logger", self.config["logger"])()
        self.cluster = catalog.choose("cluster", self.config["cluster"])

    @cached_property
    def budget(self) -> "Budget":
        from dataworth.budget import Budget

        return Budget(**self.config["budget"])

    def warm_up(self) -> None:
        """Once the settings have passed, load what the end of the job will need."""
        if not self.config["dry_run"]:
            self.logger.warm_up()
            aside.post(plots.warm_up)

    @cached_property
    def problem(self) -> "Problem":
        from dataworth.data.load import load
        from dataworth.games.journal import Journal
        from dataworth.training import fingerprints
        from dataworth.training.problem import Problem
        from dataworth.training.recipe import Recipe

        given = {key: self.config[key] for key in Recipe.KEYS}
        typed = {word.lstrip("+").partition("=")[0] for word in self.record.overrides}
        if "learner._target_" in typed:  # it gets what was typed, and no other learner's defaults
            options = given["learner"].items()
            given["learner"] = {k: v for k, v in options if f"learner.{k}" in typed}
        recipe = Recipe.of(given)
        self.warm_up()
        problem = Problem(load(self.config["data"], recipe.task), recipe)
        self.require_unchanged(fingerprints.of_problem(problem.data, problem.learner))
        self.tell(problem.data.notes)
        self.journal, recipe.wrap = Journal(self.folder / CHECKPOINT), self._wrapped
        if self.journal.fits:
            print(f"Resuming with {self.journal.fits:,} saved fits.", file=sys.stderr)
        return problem

    def tell(self, notes: list[str]) -> None:
        """Say these now, and not again with the result."""
        for note in notes:
            if note not in self.told:
                print(note, file=sys.stderr)
        self.told.update(notes)

    def require_unchanged(self, fingerprints: dict[str, str]) -> None:
        """Note what the run depends on, and refuse to resume if it was something else."""
        self.record.require_fingerprints(fingerprints)
        self.save_record()

    def save_record(self) -> None:
        if not self.config["dry_run"]:
            self.record.write(self.folder)

    def _wrapped(self, game: "Piecewise", identity: bytes) -> "Piecewise":
        from dataworth.games.journal import Journaled
        from dataworth.training.cluster import Clustered

        spread = Clustered(game, self.client) if self.client else game
        return Journaled(spread, self.journal, identity)

    @cached_property
    def client(self) -> Any:
        return None if self.config["dry_run"] else self.stack.enter_context(self.cluster())

    @cached_property
    def tracker(self) -> Tracker:
        if self.config["dry_run"]:
            return Tracker()
        return self.stack.enter_context(self.logger.start(self.config, self.folder))

    def announce(self, fits: float | None, work: float | None) -> None:
        """State the expected fits and modelled core-seconds of a long run. A dry run ends here."""
        if self.config["dry_run"]:
            print(self._expectation(fits, work))
            raise DryRun
        if work is not None and work >= LONG:
            print(self._expectation(fits, work), file=sys.stderr)
        self.tracker.log({"fits": 0})  # the W&B run starts here, once the settings have passed

    def _expectation(self, fits: float | None, work: float | None) -> str:
        import psutil
        import torch

        from dataworth.budget import about

        cores = sum(self.client.nthreads().values()) if self.client else 0
        cores = cores or torch.get_num_threads()
        # What is loaded, the pool's prepared copies, and a chunk for each core.
        pool = self.problem.data.pool.X.size if "problem" in vars(self) else 0
        memory = (
            psutil.Process().memory_info().rss + 16 * pool + 1.5e8 * min(cores, os.cpu_count() or 1)
        )
        if work is None:
            return f"Expect about {memory / 1e9:.1f} GB. This job's time is not modelled."
        seconds = work / max(1, CORE_SHARE * cores)
        if (cap := self.config.get("budget", {}).get("seconds")) and cap < seconds:
            fits, seconds = fits and fits * cap / seconds, cap
        count = "about " if fits is None else f"{about(fits)} fit{'s' * (fits != 1)}, "
        return (
            f"Expect up to {count}{_duration(seconds)} on {cores} core{'s' * (cores > 1)} "
            f"and {memory / 1e9:.1f} GB."
        )

    def finish(self, result: "Result") -> None:
        """Save and print the result, then log it. Local files come first, whatever W&B does."""
        if self.config["dry_run"]:
            raise DryRun
        result.about |= {"config": self.config, "overrides": self.record.overrides}
        result.draw = _drawn_aside
        result.save(self.folder, self.problem.data if "problem" in vars(self) else None)
        print(*(line for line in str(result).splitlines() if line not in self.told), sep="\n")
        files = [self.folder / name for name in ("report.html", result.table, "summary.json")]
        more = sorted(set(self.folder.iterdir()) - {*files})
        files += [
            path
            for path in more
            if path.suffix in (".csv", ".ckpt", ".npz") or path.name == "selected"
        ]
        print("\nFiles:", *(f"  {shown(path)}" for path in files), sep="\n")
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            note_outcome(self.folder, self.record.overrides, metrics=result.metrics())
        self.tracker.result(result, self.folder)


def _drawn_aside(drawings: Mapping[str, plots.Drawing]) -> dict[str, bytes]:
    try:
        return aside.call(plots.pngs, drawings)
    except ChildProcessError:
        return plots.pngs(drawings)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{max(seconds, 1):.0f} s"


@contextmanager
def started(composed: DictConfig) -> Iterator[Job]:
    """A job in the folder that Hydra made for it."""
    hydra = HydraConfig.get()
    command, folder = str(hydra.job.config_name), Path(hydra.runtime.output_dir)
    with ExitStack() as stack:
        overrides = [word for word in hydra.overrides.task if not word.startswith("resume=")]
        record = Record(command, os.getcwd(), config_dir(), overrides, {})
        stack.enter_context(claimed(folder, record, lambda: settings(composed, command)))
        try:
            yield Job(record, folder, stack)
        except DryRun:
            return
