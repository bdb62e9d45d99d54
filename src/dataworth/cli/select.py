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
    from dataworth.training.problem import Problem


def main() -> None:
    launch("select", task)


def task(composed: DictConfig) -> None:
    # Imports come as late as they can, so that `--help` and a mistake answer at once.
    from dataworth.valuation.budget import Budget

    with started(composed) as job:
        config = job.config
        check("k", config["k"], Size)
        check("check", config["check"], bool)
        budget = Budget(**config["budget"])
        selector = catalog.choose("selector", config["selector"])

        from dataworth.api.select import with_earlier_run
        from dataworth.jobs.select import expected, select
        from dataworth.report.progress import progress_bar

        if config["study"] is not None:
            job.announce(None, None)
            job.finish(catalog.choose("study", config["study"])(config["game"], config["seed"]))
            return
        selector, subject = with_earlier_run(selector), subject_of(job)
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
    from dataworth.jobs.select import paper_game

    game = job.config["game"]
    return job.problem if catalog.name_of(game) == "data" else paper_game(game, job.config["k"])
