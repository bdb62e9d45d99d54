"""From a Python call's data and keywords to a job, as `cli` goes from a command line to one."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dataworth import catalog
from dataworth.data.devices import using_device
from dataworth.data.given import (
    DATA_KEYWORDS,
    dataset_from_features,
    dataset_from_inputs,
    holds_only_features,
)
from dataworth.errors import InputError
from dataworth.games import FunctionGame, Game
from dataworth.jobs.base import Request, Settings
from dataworth.jobs.folder import claimed
from dataworth.jobs.record import FILE, Record
from dataworth.jobs.session import Cluster, FolderSession, Session
from dataworth.papers.search import with_closed_forms
from dataworth.problem import Problem, TrainingConfig
from dataworth.problem.config import KEYWORDS
from dataworth.problem.object_digest import of_object
from dataworth.report.base import Report
from dataworth.report.kinds import reported, save
from dataworth.report.progress import progress_bar
from dataworth.settings import Count, check

SPELLINGS = {"group": "groups", "target": "y", "valid_path": "valid", "test_path": "test"}
SPELLINGS |= {"weight": "weights", "sample_weight": "weights"}


@dataclass(frozen=True)
class Call:
    """`setup` holds the keywords that describe the game, and `options` a method's own."""

    X: Any
    y: Any
    setup: dict[str, Any]
    options: dict[str, Any]

    @classmethod
    def of(
        cls, X: object, y: object, keywords: Mapping[str, object], method: object = None
    ) -> "Call":
        """A word as `weights` that names no column is the `method`'s, if it has such an option."""
        for key in keywords.keys() & SPELLINGS.keys():
            raise InputError(f"In Python, {key}= is spelt {SPELLINGS[key]}=.")
        setup = {key: x for key, x in keywords.items() if key in DATA_KEYWORDS or key in KEYWORDS}
        word, name = setup.get("weights"), catalog.name_of(method)
        if isinstance(word, str) and word not in list(getattr(X, "columns", ())):
            named = name is not None and name in catalog.names("method")
            if named and "weights" in catalog.defaults("method", str(name)):
                del setup["weights"]
        return cls(X, y, setup, {key: x for key, x in keywords.items() if key not in setup})

    def settings(self, command: str, **keywords: object) -> Settings:
        """The command's defaults, under the keywords that were given."""
        stated = keywords | {"seed": self.setup.get("seed")}
        return catalog.settings(command) | {k: x for k, x in stated.items() if x is not None}

    def subject(self, session: Session, needs_targets: bool = True) -> Problem | Game:
        """The caller's own game, or the problem that their data and keywords pose."""
        X, y, setup = self.X, self.y, self.setup
        if callable(X) and not isinstance(X, Game):
            check("A function's number of players, n", y, Count)
            X, y = FunctionGame(X, y), None
        if isinstance(X, Game):
            for key in (*(["y"] if y is not None else []), *setup.keys() - {"seed"}):
                raise InputError(f"A game already fixes its {key}: leave that out.")
            return session.game(X)
        config = TrainingConfig.of({key: x for key, x in setup.items() if key in KEYWORDS})
        about_data = {key: x for key, x in setup.items() if key not in KEYWORDS and x is not None}
        with using_device(config.device):
            if needs_targets:
                return session.problem(dataset_from_inputs(X, y, config.task, **about_data), config)
            if y is None and holds_only_features(X):
                return session.subject(dataset_from_features(X, **about_data), config)
            return session.subject(dataset_from_inputs(X, y, config.task, **about_data), config)

    def run(
        self,
        command: str,
        request: Request,
        resume: str | Path | None,
        cluster: object,
        progress: bool,
    ) -> Report:
        with ExitStack() as stack:
            if resume is None:
                session = Session(cluster_of(cluster), stack)
            else:
                session = _in_folder(Path(resume), command, request, cluster_of(cluster), stack)
            subject = self.subject(session, request.needs_targets)
            if isinstance(session, FolderSession):
                session.require_unchanged(_fingerprints(request, subject))
            plan = session.plan(
                request, with_closed_forms(subject) if isinstance(subject, Game) else subject
            )
            with progress_bar(plan.title, progress) as watch:
                return reported(session.run(plan, watch))


def cluster_of(spec: object) -> Cluster:
    """A name or a config, as `cluster=` on the command line, or the caller's own Dask client."""
    if spec is None or isinstance(spec, str | Mapping):
        return catalog.choose("cluster", spec or catalog.settings("_shared")["cluster"])
    if not hasattr(spec, "submit"):
        raise InputError(f'cluster={spec!r} is not a cluster: give "local" or a Dask client.')
    return lambda device: nullcontext(spec)


def _in_folder(
    folder: Path, command: str, request: Request, cluster: Cluster, stack: ExitStack
) -> FolderSession:
    """The folder's run goes on, or begins if it has none."""
    folder = folder.expanduser().absolute()
    resume = str(folder) if (folder / FILE).exists() else None
    config = {"budget": vars(request.budget), "resume": resume, "dry_run": False}
    record = Record(command, os.getcwd(), None, None, config)
    stack.enter_context(claimed(folder, record))
    return FolderSession(cluster, stack, folder, record, save)


def _fingerprints(request: Request, subject: Problem | Game) -> dict[str, str]:
    """Python's settings are objects, so each is known by its code and its parameters."""
    parts: dict[str, object] = {key: x for key, x in vars(request).items() if key != "budget"}
    if isinstance(subject, Problem):
        parts |= {key: getattr(subject.config, key) for key in ("learner", "trainer", "repeats")}
        parts["metric"] = subject.metric
        if options := subject.config.trainer_options:
            parts["trainer"] = options
    return {"method" if key == "scorer" else key: of_object(part) for key, part in parts.items()}
