"""`python diagnose.py`: whether scores can be trusted on this data."""

from omegaconf import DictConfig

from dataworth.cli.launch import launch


def main() -> None:
    launch("diagnose", task)


def task(composed: DictConfig) -> None:
    """Say whether top-k by score is safe on this data, and which selector to use."""
    from dataworth.cli.job import started
    from dataworth.jobs.diagnose import DiagnoseRequest

    with started(composed) as job:
        if report := job.execute(DiagnoseRequest.of(job.config)):
            curve = report.columns()
            for n, mean in zip(curve["n"].tolist(), curve["mean"].tolist(), strict=True):
                job.tracker.log({"defect/n": n, "defect/mean": mean})
