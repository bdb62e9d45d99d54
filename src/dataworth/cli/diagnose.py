"""`python diagnose.py`: whether scores can be trusted on this data."""

from omegaconf import DictConfig

from dataworth import catalog
from dataworth.cli.job import started
from dataworth.cli.launch import launch
from dataworth.cli.select import subject_of
from dataworth.selection.size import Size
from dataworth.settings import check


def main() -> None:
    launch("diagnose", task)


def task(composed: DictConfig) -> None:
    # Imports come as late as they can, so that `--help` and a mistake answer at once.
    from dataworth.valuation.budget import Budget

    with started(composed) as job:
        config = job.config
        check("k", config["k"], Size)
        check("verdict", config["verdict"], bool)
        budget = Budget(**config["budget"])
        defect = catalog.choose("defect", config["defect"])

        from dataworth.jobs.diagnose import diagnose, expected
        from dataworth.report.progress import progress_bar

        cost = expected(subject := subject_of(job), defect, budget, config["verdict"])
        job.announce(cost.fits, cost.seconds)
        with progress_bar("diagnose", shown=True) as watch:
            options = config["seed"], config["verdict"], config["method"]
            result = diagnose(subject, defect, config["k"], budget, *options, watch=watch)
        job.finish(result)
        for n, mean in zip(result.curve["n"].tolist(), result.curve["mean"].tolist(), strict=True):
            job.tracker.log({"defect/n": n, "defect/mean": mean})
        if result.status == "partial":
            raise KeyboardInterrupt
