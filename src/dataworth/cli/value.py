"""`python value.py`: what each row is worth."""

import math
import sys
from typing import TYPE_CHECKING, Literal

from omegaconf import DictConfig

from dataworth import catalog
from dataworth.cli.job import Job, started
from dataworth.cli.launch import launch
from dataworth.errors import InputError
from dataworth.settings import check

if TYPE_CHECKING:
    from dataworth.jobs.value import Plan
    from dataworth.report.valuation import Valuation
    from dataworth.valuation.budget import Budget

LONG = 10.0  # seconds, from which a run's length is stated before it starts


def main() -> None:
    launch("value", task)


def task(composed: DictConfig) -> None:
    # Imports come as late as they can, so that `--help` and a mistake answer at once.
    from dataworth.valuation.budget import Budget

    with started(composed) as job:
        config = job.config
        method, budget = catalog.choose("method", config["method"]), Budget(**config["budget"])
        check("curves", config["curves"], bool | Literal["auto"])
        if config["study"] is not None:
            job.finish(catalog.choose("study", config["study"])(job.problem))
            return
        priced = any(config["price"].values())
        result = _price(**config["price"]) if priced else _value(job, method, budget)
        job.finish(result)
        job.tracker.histogram("values/histogram", result.values)


def _value(job: Job, method: catalog.Choice, budget: "Budget") -> "Valuation":
    from dataworth.jobs.price import remember_source
    from dataworth.jobs.value import plan_for, value_plan
    from dataworth.report.progress import progress_bar
    from dataworth.valuation.run import Progress

    plan = plan_for(job.problem, method, budget, job.config["curves"])
    tracker = job.tracker
    _announce(plan, budget)
    with progress_bar(plan.method.name, shown=True) as draw:

        def watch(now: Progress) -> None:
            draw(now)
            if math.isfinite(now.error):
                tracker.log({"fits": now.fits, "convergence/error": now.error})

        result = value_plan(job.problem, plan, budget, watch)
    if result.valuer is not None:
        remember_source(result.valuer, job.config["data"])
    return result


def _announce(plan: "Plan", budget: "Budget") -> None:
    from tqdm import tqdm

    work = plan.work(budget)
    if work is not None and work >= LONG:
        print(
            f"{plan.method.name} takes up to about {tqdm.format_interval(work)} (min:s) on one "
            "core, and less on several or once it is precise. Set budget.seconds to cap it.",
            file=sys.stderr,
        )


def _price(valuer: str | None, path: str | None) -> "Valuation":
    if valuer is None or path is None:
        raise InputError("Pricing needs both price.valuer=RUN_FOLDER and price.path=NEW_ROWS.")
    from dataworth.jobs.price import price_file
    from dataworth.valuation.valuer import Valuer

    return price_file(Valuer.load(str(valuer)), str(path))
