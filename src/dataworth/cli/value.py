"""`python value.py`: what each row is worth."""

import math
from typing import Literal

from omegaconf import DictConfig

from dataworth import catalog
from dataworth.cli.job import started
from dataworth.cli.launch import launch
from dataworth.settings import check


def main() -> None:
    launch("value", task)


def task(composed: DictConfig) -> None:
    # Imports come as late as they can, so that `--help` and a mistake answer at once.
    from dataworth.valuation.budget import Budget

    with started(composed) as job:
        method = catalog.choose("method", job.config["method"])
        budget, curves = Budget(**job.config["budget"]), job.config["curves"]
        check("curves", curves, bool | Literal["auto"])

        from dataworth.jobs.value import value_problem
        from dataworth.report.progress import progress_bar
        from dataworth.valuation.run import Progress

        problem, tracker = job.problem, job.tracker
        with progress_bar(method.name, shown=True) as draw:

            def watch(now: Progress) -> None:
                draw(now)
                if math.isfinite(now.error):
                    tracker.log({"fits": now.fits, "convergence/error": now.error})

            result = value_problem(problem, method, budget, watch, curves)
        job.finish(result)
        tracker.histogram("values/histogram", result.values)
