"""`python train.py`: train one learner on all rows or on a selection."""

from omegaconf import DictConfig

from dataworth.cli.launch import launch


def main() -> None:
    launch("train", task)


def task(composed: DictConfig) -> None:
    """Train one learner with Lightning, on all rows or on a selection."""
    from dataworth.cli.job import started
    from dataworth.problem.fingerprints import of_rows
    from dataworth.results.training import Training
    from dataworth.settings import check

    with started(composed) as job:
        check("subset", job.config["subset"], str | None)
        problem, resume = job.problem, job.config["resume"] is not None

        from dataworth.jobs.subset import rows_of
        from dataworth.jobs.train import plan

        rows = rows_of(job.config["subset"], problem.data)
        job.session.require_unchanged({"subset": of_rows(problem.data.pool[rows])})
        report = job.run(
            plan(problem, rows, job.folder, lambda p: job.tracker.lightning(p), resume)
        )
        if isinstance(report, Training):
            job.tracker.log(report.scores)
