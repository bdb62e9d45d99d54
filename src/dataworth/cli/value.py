"""`python value.py`: what each row is worth."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from omegaconf import DictConfig

from dataworth import catalog
from dataworth.cli.job import Job, started
from dataworth.cli.launch import launch
from dataworth.errors import InputError
from dataworth.settings import check

if TYPE_CHECKING:
    from dataworth.report.valuation import Valuation
    from dataworth.valuation.budget import Budget


def main() -> None:
    launch("value", task)


def task(composed: DictConfig) -> None:
    """Value each training row, with error bars."""
    # Imports come as late as they can, so that a mistake is answered at once.
    with started(composed) as job:
        config = job.config
        method, budget = catalog.choose("method", config["method"]), job.budget
        check("curves", config["curves"], bool | Literal["auto"])
        if config["study"] is not None:
            study, problem = catalog.choose("study", config["study"]), job.problem
            job.announce(None, None)
            job.finish(study(problem))
            return
        priced = any(config["price"].values())
        if priced:
            job.announce(None, None)
        result = _price(**config["price"]) if priced else _value(job, method, budget)
        job.finish(result)
        job.tracker.histogram("values/histogram", result.values)
        found = result.evaluation.get("curves", {"share": []})
        for at, share in enumerate(found["share"]):
            lines = (
                (k, order, line)
                for k in ("removal", "addition")
                for order, line in found[k].items()
            )
            point = {f"curves/{k}_{order.split()[0]}": line[at] for k, order, line in lines}
            job.tracker.log({"curves/share": share, **point})


def _value(job: Job, method: catalog.Choice, budget: "Budget") -> "Valuation":
    problem = job.problem

    from dataworth.jobs.value import plan_for, value_plan
    from dataworth.report.progress import progress_bar
    from dataworth.valuation.run import Progress

    scorer = catalog.choose("method", job.record.chosen) if job.record.chosen else method
    plan = plan_for(problem, scorer, budget, job.config["curves"])
    if method.name == "auto":
        job.record.chosen = plan.method.name
        job.save_record()
    plan = replace(plan, reported=True, interruptible=True)
    job.tell(plan.notes)
    job.announce(*plan.cost(budget))
    tracker = job.tracker
    with progress_bar(plan.method.name, shown=True) as draw:

        def watch(now: Progress) -> None:
            draw(now)
            if math.isfinite(now.error):
                tracker.log({"fits": now.fits, "convergence/error": now.error})

        return value_plan(problem, plan, budget, watch)


def _price(valuer: str | None, path: str | None) -> "Valuation":
    if valuer is None or path is None:
        raise InputError("Pricing needs both price.valuer=RUN_FOLDER and price.path=NEW_ROWS.")
    from dataworth.jobs.price import price_file
    from dataworth.valuation.valuer import Valuer

    return price_file(Valuer.load(str(valuer)), str(path))
