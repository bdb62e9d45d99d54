"""`dataworth-dashboard SWEEP`: a W&B workspace with the sweep's runs, grouped over seeds."""

import argparse
import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

from dataworth.cli.tracking import LOGGED, SETTING, wandb_within
from dataworth.errors import DataworthError, InputError, first_line
from dataworth.results.saved import SWEEP

NEEDS = "It needs `wandb login`, and the runs synced: wandb sync {}/*/wandb/offline-run-*"
SPREAD = {"groupby_aggfunc": "mean", "groupby_rangefunc": "stddev"}


def main() -> None:
    parser = argparse.ArgumentParser(
        "dataworth-dashboard",
        description=f"Upload a W&B dashboard for a sweep. {NEEDS.format('SWEEP')}",
    )
    parser.add_argument("sweep", type=Path, metavar="SWEEP", help="the sweep's folder")
    parser.add_argument("--entity", help="by default the runs' logger.entity, or else your own")
    parser.add_argument("--project", help="by default the runs' logger.project")
    arguments = parser.parse_args()
    try:
        url = upload(arguments.sweep.expanduser(), arguments.entity, arguments.project)
    except DataworthError as error:
        sys.exit(f"error: {error}")
    print(f"Dashboard: {url}")
    print(f"It shows the runs once synced: wandb sync {arguments.sweep}/*/wandb/offline-run-*")


def upload(sweep: Path, entity: str | None, project: str | None) -> str:
    """Only the layout is sent: the ids of the runs, and the names of their keys."""
    runs = _finished_runs(sweep)
    entity, project = entity or _shared(runs, "entity"), project or _shared(runs, "project")
    with tempfile.TemporaryDirectory() as scratch, wandb_within(Path(scratch)) as wandb:
        try:
            import_module("wandb_workspaces.workspaces")
        except ImportError:
            raise InputError(
                'A dashboard needs a library: run pip install ".[dashboard]" in your clone.'
            ) from None
        try:
            if wandb.setup().settings.mode != "online":
                raise InputError(
                    "W&B is set to stay offline: unset WANDB_MODE, or run `wandb online`."
                )
            if not wandb.login(prompt=False, verify=False):
                raise InputError(f"No W&B key was found. {NEEDS.format(sweep)}")
            if not (entity := entity or wandb.Api().default_entity):
                raise InputError("Your W&B account has no default entity: give --entity NAME.")
            return str(_workspace(runs, entity, str(project)).save().url)
        except InputError:
            raise
        except Exception as error:
            raise DataworthError(
                f"W&B did not take the dashboard ({first_line(error)}). {NEEDS.format(sweep)}"
            ) from error


def _finished_runs(sweep: Path) -> list[dict[str, Any]]:
    """One for each job: a failed run, or one that was resumed since, would distort the means."""
    if not (sweep / SWEEP).is_file():
        raise InputError(f"{sweep} is not a sweep: name the folder that holds its {SWEEP}.")
    try:
        runs = [json.loads(path.read_text("utf-8")) for path in sorted(sweep.rglob(LOGGED))]
    except (OSError, ValueError) as error:
        raise InputError(f"A {LOGGED} in {sweep} is damaged ({first_line(error)}).") from error
    if not runs:
        raise InputError(
            f"{sweep} has no finished W&B run of this version: sweep with logger=wandb."
        )
    return runs


def _shared(runs: list[dict[str, Any]], key: str) -> str | None:
    if len({run[key] for run in runs}) > 1:
        raise InputError(f"The runs differ in logger.{key}: choose one with --{key} NAME.")
    return runs[0][key]


def _workspace(runs: list[dict[str, Any]], entity: str, project: str) -> Any:
    panels, workspaces = (
        import_module(f"wandb_workspaces.{n}") for n in ("reports.v2", "workspaces")
    )
    curves = {key: axis for run in runs for key, axis in run["curves"].items()}
    figures = dict.fromkeys(key for run in runs for key in run["figures"])
    grouped: dict[str, Any] = {"groupby": panels.Config(SETTING), **SPREAD}
    lines = [
        panels.LinePlot(title=key, x=axis, y=[key], log_x=axis == "fits", **grouped)
        for key, axis in curves.items()
    ]
    bars = [panels.BarPlot(title=key, metrics=[key], **grouped) for key in figures]
    sections: dict[str, Any] = {"Curves": lines, "Results": bars}
    return workspaces.Workspace(
        entity=entity,
        project=project,
        name=runs[0]["group"] or "sweep",
        sections=[
            workspaces.Section(name=k, panels=v, is_open=True) for k, v in sections.items() if v
        ],
        settings=workspaces.WorkspaceSettings(max_runs=max(len(runs), 10)),
        runset_settings=workspaces.RunsetSettings(
            filters=[workspaces.Metric("ID").isin([run["id"] for run in runs])],
            groupby=[workspaces.Config(SETTING)],
        ),
    )


if __name__ == "__main__":
    main()
