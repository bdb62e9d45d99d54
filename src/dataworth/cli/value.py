"""`python value.py`: what each row is worth."""

from omegaconf import DictConfig

from dataworth.cli.launch import launch


def main() -> None:
    launch("value", task)


def task(composed: DictConfig) -> None:
    """Value each training row, with error bars."""
    # Imports come late, so that --help and Hydra's own refusals are quick.
    from dataworth import catalog
    from dataworth.cli.job import started
    from dataworth.jobs.base import Plan
    from dataworth.jobs.value import ValueRequest
    from dataworth.results.valuation import Valuation

    with started(composed) as job:
        config, request = job.config, ValueRequest.of(job.config, rehearse=True)
        if config["study"] is not None:
            study, problem = catalog.choose("study", config["study"]), job.problem
            report = job.run(Plan("study", lambda _: study(problem)))
        elif any(config["price"].values()):
            from dataworth.jobs.price import plan

            report = job.run(plan(**config["price"], device=config["device"]))
        else:
            report = job.execute(request)
        if not isinstance(report, Valuation):
            return
        job.tracker.histogram("values/histogram", report.values)
        curves = report.evaluation.get("curves", {"share": []})
        for at, share in enumerate(curves["share"]):
            point = {
                f"curves/{kind}_{order.split()[0]}": line[at]
                for kind in ("removal", "addition")
                for order, line in curves[kind].items()
            }
            job.tracker.log({"curves/share": share, **point})
