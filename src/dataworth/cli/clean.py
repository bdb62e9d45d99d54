"""`python clean.py`: a better data set, if a gain can be proven."""

from omegaconf import DictConfig

from dataworth.cli.launch import launch


def main() -> None:
    launch("clean", task)


def task(composed: DictConfig) -> None:
    """Drop or relabel rows, and keep the changes only if retraining proves a gain."""
    from dataworth.cli.job import started
    from dataworth.jobs.clean import request_of

    with started(composed) as job:
        job.execute(request_of(job.config))
