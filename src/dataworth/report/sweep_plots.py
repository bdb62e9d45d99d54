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

# Jobs that differ in the setting on the x axis each bring a part, with a curve for each seed.
Line = list[list[Curve]]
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
            axes.plot(values, [place] * len(values), "o", color=COLOURS[0], alpha=0.45)
            axes.errorbar(np.mean(values), place, xerr=spread, fmt="|", ms=12, color="0.15")
    axes.set_yticks(range(len(lines)), labels, fontsize=9.5 if len(lines) <= 14 else 6)
    axes.locator_params("x", nbins=4)
    axes.set(title=name, ylim=(len(lines) - 0.5, -0.5))


def curves_figure(runs: list[Run], data_keys: Collection[str]) -> "Figure | None":
    """A row for each kind of curve, and a column for each data set and metric."""
    columns = _grouped((run for run in runs if run.curves), lambda run: (run.data, run.metric))
    x_settings = {curve.title: curve.x_setting for run in runs for curve in run.curves}
    styles: dict[str, int] = {}  # a line looks the same in every panel
    drawings: dict[str, Drawing] = {}
    for title, x_setting in list(x_settings.items())[:MAX_CURVES]:
        for (data, metric), members in columns.items():
            lines = _lines(members, title, {*data_keys, "metric", x_setting})
            for label in lines:
                styles.setdefault(label, len(styles))
            heading = f"{title}\n{_shortened(data)}, {metric}" if len(columns) > 1 else title
            drawings[f"{title} {data} {metric}"] = partial(_draw_curves, heading, lines, styles)
    across = min(len(columns), MAX_COLUMNS) if len(columns) > 1 else 2
    return panel(drawings, across) if drawings else None


def _lines(runs: list[Run], title: str, unnamed: Collection[str | None]) -> dict[str, Line]:
    lines: dict[str, Line] = {}
    for setting, seeds in _grouped(runs, lambda run: tuple(run.setting.items())).items():
        if part := [curve for run in seeds for curve in run.curves if curve.title == title]:
            label = _label({key: value for key, value in setting if key not in unnamed})
            lines.setdefault(label, []).append(part)
    return lines


def _draw_curves(
    heading: str, lines: Mapping[str, Line], styles: Mapping[str, int], axes: "Axes"
) -> None:
    curves = [curve for line in lines.values() for part in line for curve in part]
    if not curves:
        axes.set_axis_off()
        return
    baselines = {}
    for label, line in lines.items():
        turn, place = divmod(styles[label], len(COLOURS))
        colour, marker = COLOURS[place], MARKERS[turn % len(MARKERS)]
        x, mean, std = over_seeds([[(c.x, c.y) for c in part] for part in line])
        seeds = " to ".join(map(str, sorted({min(map(len, line)), max(map(len, line))})))
        axes.plot(
            x, mean, color=colour, marker=marker, ms=3, label=f"{label or 'mean'} (n={seeds})"
        )
        if len(x) > 1:
            axes.fill_between(x, mean - std, mean + std, color=colour, alpha=0.18, linewidth=0)
        else:
            axes.errorbar(x, mean, std, color=colour, capsize=3)
        if all(curve.random for part in line for curve in part):
            x, mean, _ = over_seeds([[(c.x, c.random or []) for c in part] for part in line])
            baselines[tuple(x), tuple(mean.round(9))] = colour
    for points, colour in baselines.items():  # settings with one learner mostly share theirs
        style = "--" if len(points[0]) > 1 else "x"
        axes.plot(*points, style, color=colour if len(baselines) > 1 else "0.4", linewidth=1)
    if baselines:
        axes.plot([], [], style, color="0.4", linewidth=1, label="random rows")
    if all(float(x).is_integer() for curve in curves for x in curve.x):
        axes.locator_params("x", integer=True)
    axes.set(title=heading, xlabel=curves[0].x_label, ylabel=curves[0].y_label)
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
        else f"{key}={value}"
        for key, value in setting.items()
    )


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_LABEL_LENGTH else f"…{text[-MAX_LABEL_LENGTH:]}"
