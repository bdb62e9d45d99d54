"""`python select.py`: which k rows to keep."""

from omegaconf import DictConfig

from dataworth.cli.launch import launch


def main() -> None:
    launch("select", task)


def task(composed: DictConfig) -> None:
    """Choose the best k rows, and check them against random rows, top-k and all rows."""
    from dataworth import catalog
    from dataworth.cli.job import started
    from dataworth.jobs.base import Plan
    from dataworth.jobs.select import SelectRequest

    with started(composed) as job:
        config, request = job.config, SelectRequest.of(job.config)
        if config["study"] is None:
            job.execute(request)
        else:
            study = catalog.choose("study", config["study"])
            job.run(Plan("study", lambda _: study(config["game"], config["seed"])))
