"""`python train.py`: train one learner on all rows or on a selection."""

from omegaconf import DictConfig

from dataworth.cli.job import started
from dataworth.cli.launch import launch
from dataworth.settings import check


def main() -> None:
    launch("train", task)


def task(composed: DictConfig) -> None:
    """Train one learner with Lightning, on all rows or on a selection."""
    with started(composed) as job:
        check("subset", job.config["subset"], str | None)

        problem = job.problem

        import numpy as np

        from dataworth.jobs.train import prepared, rows_of, train
        from dataworth.report.progress import progress_bar
        from dataworth.problem.fingerprints import of_rows

        rows = rows_of(job.config["subset"], problem.data)
        job.require_unchanged({"subset": of_rows(problem.data.pool[rows])})
        problem, own = prepared(problem)
        job.tell(problem.data.notes)
        job.announce(1, float(own.cost(np.array([len(rows)]), 0)[0]))
        resume = job.config["resume"] is not None
        with progress_bar("train", shown=True) as watch:
            result = train(problem, own, rows, job.folder, job.tracker.lightning, resume, watch)
        job.finish(result)
        job.tracker.log(result.scores)
