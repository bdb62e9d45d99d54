"""`dataworth.select`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from dataworth import catalog, settings
from dataworth.api.game import split_keywords, subject_of
from dataworth.api.load import load
from dataworth.errors import InputError
from dataworth.jobs import select as job
from dataworth.report.progress import progress_bar
from dataworth.report.selection import Selection
from dataworth.report.valuation import Valuation
from dataworth.budget import Budget


def select(
    X: Any,
    y: Any = None,
    *,
    k: float | None = None,
    selector: str | None = None,
    check: bool | None = None,
    baseline: Any = ...,
    fits: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Selection:
    """Choose k rows of (X, y), or k players of a game. `k` is a count, or a share up to 1.0.

    Rows for `valid` and `test` are held out if they are not given. `check` retrains on the choice
    and on random rows, all rows and the top k by the scorer `baseline` (None leaves that out).
    `fits` and `seconds` cap the search. Other keywords are those of `game`, and the selector's own.
    """
    setup, own = split_keywords(options)
    given: dict[str, Any] = {"k": k, "selector": selector, "check": check, "seed": seed}
    run = catalog.settings("select") | {key: x for key, x in given.items() if x is not None}
    choice, budget = catalog.choose("selector", run["selector"], **own), Budget(fits, seconds)
    settings.check("seed", run["seed"], settings.Natural)
    settings.check("check", run["check"], bool)
    baseline = run["baseline"] if baseline is ... else baseline
    subject = subject_of(X, y, setup | {"seed": run["seed"]})
    with progress_bar(choice.name, progress) as watch:
        return job.select(
            subject,
            with_earlier_run(choice),
            run["k"],
            budget,
            run["seed"],
            run["check"],
            baseline,
            watch,
        )


def with_earlier_run(selector: catalog.Choice) -> catalog.Choice:
    """Read the run that `selector.values` names, by its folder or by its values.csv."""
    given = selector.options.get("values")
    if not isinstance(given, str | Path):
        return selector
    path = Path(given).expanduser()
    earlier = load(path.parent if path.name == Valuation.table else path)
    if not isinstance(earlier, Valuation):
        raise InputError(f"selector.values={given} holds no values: name a run of value.py.")
    return replace(selector, options=selector.options | {"values": earlier})
