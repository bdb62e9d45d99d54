"""`python select.py`: which k rows to keep."""

from typing import TYPE_CHECKING

from omegaconf import DictConfig

from dataworth import catalog
from dataworth.cli.job import Job, started
from dataworth.cli.launch import launch
from dataworth.selection.size import Size
from dataworth.settings import check

if TYPE_CHECKING:
    from dataworth.games import Game
    from dataworth.problem import Problem


def main() -> None:
    launch("select", task)


def task(composed: DictConfig) -> None:
    """Choose the best k rows, and check them against random rows, top-k and all rows."""
    # Imports come as late as they can, so that a mistake is answered at once.
    with started(composed) as job:
        config = job.config
        check("k", config["k"], Size)
        check("check", config["check"], bool)
        budget = job.budget
        selector = catalog.choose("selector", config["selector"])

        subject = subject_of(job) if config["study"] is None else None

        from dataworth.api.select import with_earlier_run
        from dataworth.jobs.select import expected, select
        from dataworth.report.progress import progress_bar

        if subject is None:
            job.announce(None, None)
            job.finish(catalog.choose("study", config["study"])(config["game"], config["seed"]))
            return
        selector = with_earlier_run(selector)
        cost = expected(subject, selector, config["k"], budget, config["check"], config["baseline"])
        job.announce(cost.fits, cost.seconds)
        with progress_bar(selector.name, shown=True) as watch:
            options = config["seed"], config["check"], config["baseline"]
            result = select(subject, selector, config["k"], budget, *options, watch=watch)
        job.finish(result)
        if result.status == "partial":
            raise KeyboardInterrupt


def subject_of(job: Job) -> "Problem | Game":
    """The data and its learner, unless `game=` names one of the paper's games."""
    if catalog.name_of(game := job.config["game"]) == "data":
        return job.problem
    from dataworth.jobs.select import paper_game

    job.warm_up()
    return paper_game(game, job.config["k"])
