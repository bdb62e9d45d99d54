"""`python explain.py`: which training rows caused a prediction."""

from omegaconf import DictConfig

from dataworth.cli.launch import launch


def main() -> None:
    launch("explain", task)


def task(composed: DictConfig) -> None:
    """Find the training rows for and against a prediction, and retrain without them."""
    from dataworth.cli.job import started
    from dataworth.jobs.explain import ExplainRequest

    with started(composed) as job:
        job.execute(ExplainRequest.of(job.config))
