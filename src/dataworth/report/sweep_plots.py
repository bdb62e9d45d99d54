"""A sweep's two plots: its figures by setting, and its curves as means and bands over seeds."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dataworth.arrays import Floats
from dataworth.report.plots import COLOURS, Curve, Drawing, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_SCORES, MAX_CURVES, MAX_COLUMNS, MAX_LABEL_LENGTH = 10, 8, 8, 40
COSTS = ("fits", "seconds")
MARKERS = "os^vD"  # tell lines apart once the colours have run out

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Run:
    """One job of a sweep."""

    setting: dict[str, str]  # the swept values, seeds aside
    data: str
    metric: str
    state: str  # finished, partial or failed
    figures: dict[str, Any]
    curves: list[Curve]


def leading_figures(runs: list[Run]) -> list[str]:
    """Those that vary. First come those that every job has, and among them held-out scores."""
    values: dict[str, list[Any]] = {}
    for run in runs:
        for name, figure in run.figures.items():
            values.setdefault(name, []).append(figure)
    varied = [name for name in values if len(set(values[name])) > 1]
    scores = [name for name in values if name.startswith(("test/", "valid/"))]
    names = dict.fromkeys(
        [*(name for name in scores if name in varied or len(varied) < 3), *varied]
    )
    return sorted(names or values, key=lambda name: (len(values[name]) < len(runs), name in COSTS))


def scores_figure(runs: list[Run]) -> "Figure | None":
    words = {name for run in runs for name, x in run.figures.items() if isinstance(x, str)}
    names = [name for name in leading_figures(runs) if name not in words]
    drawings = {name: partial(_draw_scores, runs, name) for name in names[:MAX_SCORES]}
    return panel(drawings) if drawings else None


def _draw_scores(runs: list[Run], name: str, axes: "Axes") -> None:
    several = len({run.metric for run in runs}) > 1
    lines = _grouped(runs, lambda run: (tuple(run.setting.items()), run.metric))
    labels = []
    for place, ((setting, metric), seeds) in enumerate(lines.items()):
        shown = dict(setting) | ({"metric": metric} if several else {})
        labels.append(_label(shown) or "all")
        if values := [run.figures[name] for run in seeds if name in run.figures]:
            spread = np.std(values, ddof=1) if len(values) > 1 else None
            axes.plot(values, [place] * len(values), "o", color="C0", alpha=0.45)
            axes.errorbar(np.mean(values), place, xerr=spread, fmt="|", ms=12, color="0.15")
    axes.set_yticks(range(len(lines)), labels, fontsize=9.5 if len(lines) <= 14 else 6)
    axes.locator_params("x", nbins=4)
    axes.set(title=name, ylim=(len(lines) - 0.5, -0.5))


def curves_figure(runs: list[Run], data_keys: Collection[str]) -> "Figure | None":
    """A row for each kind of curve, and a column for each data set and metric."""
    runs = [run for run in runs if run.curves]
    titles = list(dict.fromkeys(curve.title for run in runs for curve in run.curves))[:MAX_CURVES]
    columns = _grouped(runs, lambda run: (run.data, run.metric))
    hidden = {*data_keys, "metric", *(curve.x_setting for run in runs for curve in run.curves)}

    def line_of(run: Run) -> tuple[tuple[str, str], ...]:
        return tuple((key, value) for key, value in run.setting.items() if key not in hidden)

    styles = {line: place for place, line in enumerate(_grouped(runs, line_of))}
    drawings: dict[str, Drawing] = {}
    for title in titles:
        for (data, metric), members in columns.items():
            lines = {(styles[k], _label(dict(k))): v for k, v in _grouped(members, line_of).items()}
            heading = f"{title}\n{_shortened(data)}, {metric}" if len(columns) > 1 else title
            drawings[f"{title} {data} {metric}"] = partial(_draw_curves, title, heading, lines)
    return (
        panel(drawings, min(len(columns), MAX_COLUMNS) if len(columns) > 1 else 2) if runs else None
    )


def _draw_curves(
    title: str, heading: str, lines: Mapping[tuple[int, str], list[Run]], axes: "Axes"
) -> None:
    drawn: list[Curve] = []
    for (place, label), runs in lines.items():
        # Jobs that differ in the setting on the x axis each bring a part of the line.
        settings = _grouped(runs, lambda run: tuple(run.setting.items())).values()
        parts = [[c for run in seeds for c in run.curves if c.title == title] for seeds in settings]
        if not (parts := [part for part in parts if part]):
            continue
        colour, marker = f"C{place}", MARKERS[place // len(COLOURS) % len(MARKERS)]
        x, mean, std = over_seeds([[(c.x, c.y) for c in part] for part in parts])
        counts = "-".join(map(str, sorted({min(map(len, parts)), max(map(len, parts))})))
        label = f"{label} (n={counts})" if label else f"mean of {counts}"
        axes.plot(x, mean, color=colour, marker=marker, ms=3, label=label)
        if len(x) > 1:
            axes.fill_between(x, mean - std, mean + std, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.errorbar(x, mean, std, color=colour, capsize=3)
        if all(curve.random for part in parts for curve in part):
            x, mean, _ = over_seeds([[(c.x, c.random or []) for c in part] for part in parts])
            axes.plot(x, mean, "--_" if len(x) == 1 else "--", color=colour, linewidth=1, alpha=0.7)
        drawn += [curve for part in parts for curve in part]
    if not drawn:
        axes.set_axis_off()
        return
    if any(curve.random for curve in drawn):
        axes.plot([], [], "--", color="0.4", linewidth=1, label="random rows")
    if all(float(x).is_integer() for curve in drawn for x in curve.x):
        axes.locator_params("x", integer=True)
    axes.set(title=heading, xlabel=drawn[0].x_label, ylabel=drawn[0].y_label)
    axes.legend(fontsize="small", ncols=1 + len(lines) // 9)


def over_seeds(parts: list[list[tuple[list[float], list[float]]]]) -> tuple[Floats, Floats, Floats]:
    """x, mean and standard deviation, from each part's (x, y) for each seed.

    A part keeps the points that all of its seeds have, or the mean would jump where one stops
    early. If they share none, as under k=auto, it is one point: the mean of their last ones.
    """
    points = []
    for seeds in parts:
        shared = reduce(np.intersect1d, [x for x, _ in seeds[1:]], np.unique(seeds[0][0]))
        lookups = [dict(zip(x, y, strict=True)) for x, y in seeds]
        columns = {x: [lookup[x] for lookup in lookups] for x in shared}
        last = {np.mean([x[-1] for x, _ in seeds]): [y[-1] for _, y in seeds]}
        for x, ys in (columns or last).items():
            points.append((x, np.mean(ys), np.std(ys, ddof=1) if len(ys) > 1 else 0.0))
    x, mean, std = np.array(sorted(points), float).T
    return x, mean, std


def _grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _label(setting: Mapping[str, str]) -> str:
    """A choice's name speaks for itself, and any other value needs its key."""
    return ", ".join(
        value
        if "." not in key and value.isidentifier() and value not in ("true", "false")
        else f"{key.rpartition('.')[2]}={_shortened(value)}"
        for key, value in setting.items()
    )


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_LABEL_LENGTH else f"…{text[-MAX_LABEL_LENGTH:]}"
