"""`dataworth.diagnose`"""

from typing import Any

from dataworth import catalog
from dataworth.api.game import split_keywords, subject_of
from dataworth.jobs import diagnose as job
from dataworth.report.diagnosis import Diagnosis
from dataworth.report.progress import progress_bar
from dataworth.settings import Natural, check
from dataworth.budget import Budget


def diagnose(
    X: Any,
    y: Any = None,
    *,
    k: float | None = None,
    defect: str | None = None,
    verdict: bool | None = None,
    method: Any = None,
    fits: int | None = None,
    seconds: float | None = None,
    seed: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Diagnosis:
    """Say whether the top k by the scorer `method` can be trusted on (X, y), or on a game.

    `verdict=False` measures only the defect. `fits` and `seconds` cap the run. Other keywords are
    those of `game`, and the options of the `defect` estimator.
    """
    setup, own = split_keywords(options)
    given = {"k": k, "defect": defect, "verdict": verdict, "method": method, "seed": seed}
    run = catalog.settings("diagnose") | {key: x for key, x in given.items() if x is not None}
    choice, budget = catalog.choose("defect", run["defect"], **own), Budget(fits, seconds)
    check("seed", run["seed"], Natural)
    check("verdict", run["verdict"], bool)
    subject = subject_of(X, y, setup | {"seed": run["seed"]})
    with progress_bar("diagnose", progress) as watch:
        return job.diagnose(
            subject, choice, run["k"], budget, run["seed"], run["verdict"], run["method"], watch
        )
