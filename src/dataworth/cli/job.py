"""What every command's job has: checked settings, a folder, a problem and a W&B run."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from dataworth import catalog
from dataworth.cli import aside
from dataworth.cli.cost import expectation
from dataworth.cli.folder import (
    CHECKPOINT,
    claimed,
    config_dir,
    in_sweep,
    job_folder,
    job_overrides,
    require_room,
    shown,
)
from dataworth.cli.guard import interrupted
from dataworth.cli.launch import settings
from dataworth.jobs.record import FREE, LEARNER_FILE, Record
from dataworth.cli.sweep import note_outcome
from dataworth.cli.tracking import Tracker
from dataworth.report import plots
from dataworth.results.saved import PAGE, SUMMARY, saved_files, saved_summary
from dataworth.settings import Count, Natural, check

if TYPE_CHECKING:
    from dataworth.games.journal import Journal
    from dataworth.games.piecewise import Piecewise
    from dataworth.report.base import Result
    from dataworth.problem import Problem
    from dataworth.budget import Budget

LONG = 10.0  # modelled core-seconds from which a run states its cost before it starts


class NothingToDo(Exception):
    """Ends a dry run once it has stated its cost, or a run that was already finished."""


class Job:
    """The slow parts are made on first use, so that a mistake in a setting is answered at once."""

    def __init__(self, record: Record, folder: Path, stack: ExitStack) -> None:
        self.record, self.config, self.folder, self.stack = record, record.config, folder, stack
        for key, hint in {"seed": Natural, "repeats": Count, "dry_run": bool}.items():
            check(key, self.config[key], hint)
        self.told: set[str] = set()
        self.logger = catalog.choose("logger", self.config["logger"])()
        self.cluster = catalog.choose("cluster", self.config["cluster"])
        self.journal: Journal | None = None
        self.already_finished = record.finished and record.asks_for(saved_summary(folder))
        self.writes = not (self.already_finished or self.config["dry_run"])
        if self.writes and self.config["resume"] is not None:
            require_room(folder, record.command)

    @cached_property
    def budget(self) -> "Budget":
        from dataworth.budget import Budget

        return Budget(**self.config["budget"])

    def warm_up(self) -> None:
        """Once the settings have passed, load what the end of the job will need."""
        if self.writes:
            self.logger.warm_up()
            aside.post(plots.warm_up)

    @cached_property
    def problem(self) -> "Problem":
        from dataworth.data.load import load
        from dataworth.games.journal import Journal
        from dataworth.problem import fingerprints
        from dataworth.problem import Problem
        from dataworth.problem.config import TrainingConfig

        given = {key: self.config[key] for key in TrainingConfig.KEYS}
        typed = {word.lstrip("+").partition("=")[0] for word in self.record.overrides}
        if "learner._target_" in typed:  # it gets what was typed, and no other learner's defaults
            options = given["learner"].items()
            given["learner"] = {k: v for k, v in options if f"learner.{k}" in typed}
        config = TrainingConfig.of(given)
        self.warm_up()
        problem = Problem(load(self.config["data"], config.task), config)
        digests = fingerprints.of_data(problem.data) | self._code_fingerprints
        digests |= fingerprints.of_learner(problem.learner)
        if LEARNER_FILE in self.record.fingerprints:
            digests[LEARNER_FILE] = fingerprints.of_learner_file(problem.learner)
        self.require_unchanged(digests)
        self.tell(problem.data.notes)
        if self.writes:
            self.journal, config.wrap = Journal(self.folder / CHECKPOINT), self._wrapped
        return problem

    @cached_property
    def _code_fingerprints(self) -> dict[str, str]:
        from dataworth.problem.fingerprints import of_config

        return of_config({key: value for key, value in self.config.items() if key not in FREE})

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
        if self.writes:
            self.record.write(self.folder)

    def _wrapped(self, game: "Piecewise", identity: bytes) -> "Piecewise":
        from dataworth.games.journal import Journaled
        from dataworth.training.cluster import Clustered

        assert self.journal
        spread = Clustered(game, self.client) if self.client else game
        return Journaled(spread, self.journal, identity)

    @cached_property
    def client(self) -> Any:
        return self.stack.enter_context(self.cluster()) if self.writes else None

    @cached_property
    def tracker(self) -> Tracker:
        if not self.writes:
            return Tracker()
        return self.stack.enter_context(self.logger.start(self.config, self.folder))

    def announce(self, fits: float | None, work: float | None) -> None:
        """State the expected fits and modelled core-seconds of a long run.

        A dry run ends here, and so does a finished run under an unchanged budget.
        """
        self.require_unchanged(self._code_fingerprints)
        if self.config["dry_run"]:
            print(self._expectation(fits, work))
            raise NothingToDo
        if self.already_finished:
            self._show_saved(
                "This run is finished, and stays as it is. A larger budget refines it."
            )
            raise NothingToDo
        if work is not None and work >= LONG:
            print(self._expectation(fits, work), file=sys.stderr)
        self.tracker.log({"fits": 0})  # the W&B run starts here, once the settings have passed

    def _expectation(self, fits: float | None, work: float | None) -> str:
        import torch

        cores = sum(self.client.nthreads().values()) if self.client else 0
        cells = self.problem.data.pool.X.size if "problem" in vars(self) else 0
        cap = self.config.get("budget", {}).get("seconds")
        return expectation(fits, work, cores or torch.get_num_threads(), cells, cap)

    def keep(self, result: "Result") -> None:
        """Save the bare answer before any check runs: its table and its summary."""
        if self.writes and self._may_replace(result):
            self._save(result, page=False)

    def finish(self, result: "Result") -> None:
        """Save and print the result, then log it. Local files come first, whatever W&B does."""
        if not self.writes:
            raise NothingToDo
        if self.journal and self.journal.places:
            print(f"Reused {self.journal.reused:,} saved fits.", file=sys.stderr)
        if not self._may_replace(result):
            self._show_saved("The saved result rests on more work than this one, so it stays.")
            return
        self._save(result, page=True)
        if not interrupted() and getattr(result, "status", None) != "partial":
            self.record.finished, self.record.finished_fits = True, getattr(result, "fits", 0)
            self.save_record()
        self._show(result)
        self.tracker.result(result, self.folder)

    def _may_replace(self, result: "Result") -> bool:
        """A resumed run may be cut short, or ask for fits that its checkpoint does not hold."""
        saved, finished_fits = saved_summary(self.folder), self.record.finished_fits
        status, fits = getattr(result, "status", None), getattr(result, "fits", 0)
        if "config" not in saved or status == "exact":
            return True
        if status != "partial":
            return fits >= (finished_fits or 0)
        # Partial values are whole estimates, but a partial selection or diagnosis lacks parts.
        comparable = finished_fits is None or self.record.command == "value"
        return comparable and fits >= saved.get("fits", 0) + (finished_fits is not None)

    def _save(self, result: "Result", page: bool) -> None:
        self.record.finished = False
        self.save_record()
        result.about |= {"config": self.config, "overrides": self.record.overrides}
        result.draw = _drawn_aside
        result.save(self.folder, self.problem.data if "problem" in vars(self) else None, page=page)

    def _show_saved(self, reason: str) -> None:
        from dataworth.api.load import load

        result = load(self.folder)
        print(reason, file=sys.stderr)
        self._show(result)

    def _show(self, result: "Result") -> None:
        print(*(line for line in str(result).splitlines() if line not in self.told), sep="\n")
        extras = sorted({name.partition("/")[0] for name in saved_files(self.folder)})
        model = ["model.ckpt"] if self.record.command == "train" else []
        names = dict.fromkeys([PAGE, result.table, SUMMARY, *extras, *model])
        files = [self.folder / name for name in names if (self.folder / name).exists()]
        print("\nFiles:", *(f"  {shown(path)}" for path in files), sep="\n")
        if in_sweep():
            note_outcome(self.folder, self.record.overrides, metrics=result.metrics())


def _drawn_aside(drawings: Mapping[str, plots.Drawing]) -> dict[str, bytes]:
    try:
        return aside.call(plots.pngs, drawings)
    except ChildProcessError:
        return plots.pngs(drawings)


@contextmanager
def started(composed: DictConfig) -> Iterator[Job]:
    """A job in the folder that Hydra made for it."""
    command, folder = str(HydraConfig.get().job.config_name), job_folder()
    with ExitStack() as stack:
        record = Record(command, os.getcwd(), config_dir(), job_overrides(), {})
        stack.enter_context(claimed(folder, record, lambda: settings(composed, command)))
        try:
            yield Job(record, folder, stack)
        except NothingToDo:
            return
