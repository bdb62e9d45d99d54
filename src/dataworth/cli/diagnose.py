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
    """Say whether top-k by score is safe on this data, and which selector to use."""
    # Imports come as late as they can, so that a mistake is answered at once.
    with started(composed) as job:
        config = job.config
        check("k", config["k"], Size)
        check("verdict", config["verdict"], bool)
        budget = job.budget
        defect = catalog.choose("defect", config["defect"])

        subject = subject_of(job)

        from dataworth.jobs.diagnose import diagnose, expected
        from dataworth.report.progress import progress_bar

        cost = expected(subject, defect, budget, config["verdict"])
        job.announce(cost.fits, cost.seconds)
        with progress_bar("diagnose", shown=True) as watch:
            options = config["seed"], config["verdict"], config["method"]
            result = diagnose(subject, defect, config["k"], budget, *options, watch=watch)
        job.finish(result)
        for n, mean in zip(result.curve["n"].tolist(), result.curve["mean"].tolist(), strict=True):
            job.tracker.log({"defect/n": n, "defect/mean": mean})
        if result.status == "partial":
            raise KeyboardInterrupt
