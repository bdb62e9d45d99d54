"""The plots of a valuation."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dataworth.arrays import Array, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS, MAX_NAME = 20, 24
STYLES: dict[str, dict[str, Any]] = {
    "best first": {"color": "C0", "marker": "."},
    "worst first": {"color": "C1", "marker": "."},
    "random": {"color": "grey", "linestyle": "--"},
}


def draw_values(values: Floats, flipped: Array | None, unit: str, axes: "Axes") -> None:
    known = np.isfinite(values)
    # A few extreme values would squeeze all others into one bar, so they join the end bars.
    shown = np.clip(values, *np.percentile(values[known], [0.2, 99.8], method="nearest"))
    if flipped is None:
        axes.hist(shown[known], bins=50)
    else:
        parts = [shown[known & (flipped.astype(bool) == wrong)] for wrong in (False, True)]
        axes.hist(parts, bins=50, stacked=True, label=["true label", "flipped label"])
        axes.legend()
    axes.locator_params("x", nbins=6)
    axes.set(title="Distribution of values", xlabel="value", ylabel=unit)


def draw_sources(
    names: Array | None,
    values: Floats,
    interval: tuple[Floats, Floats],
    leave_one_out: Floats | None,
    axes: "Axes",
) -> None:
    """The best on top. Of many, the two ends. Without `names`, they go by their ranks."""
    order = np.argsort(-values, kind="stable")[: np.isfinite(values).sum()]
    ranks, ends = np.arange(len(order)), MAX_BARS // 2
    ranks = ranks[(ranks < ends) | (ranks >= len(order) - ends)]
    shown, places = order[ranks], -np.arange(len(ranks))
    axes.barh(places, values[shown], color=np.where(values[shown] < 0, "C1", "C0"), alpha=0.6)
    if np.isfinite(interval[0]).any():
        low, high = (end[shown] for end in interval)
        axes.hlines(places, low, high, "#555555", label="95% interval")
    if leave_one_out is not None:
        axes.plot(
            leave_one_out[shown], places, "D", color="k", mfc="w", ms=5, label="leave-one-out"
        )
    texts = map(str, ranks + 1 if names is None else names[shown])
    labels = [text if len(text) <= MAX_NAME else f"{text[:MAX_NAME]}…" for text in texts]
    axes.set_yticks(places, labels, fontsize=9.5 if len(shown) <= 12 else 7.5)
    axes.grid(False, axis="y")
    axes.locator_params("x", nbins=6)
    some = f"the {ends} best and worst sources" if len(shown) < len(order) else "each source"
    axes.set(
        title=f"Value of {some}", xlabel="value", ylabel="source" if names is not None else "rank"
    )
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=2)


def draw_curves(found: dict[str, Any], kind: str, metric: str, unit: str, axes: "Axes") -> None:
    for order, line in found[kind].items():
        axes.plot(100 * np.array(found["share"]), line, label=order, **STYLES[order])
    verb = "removed" if kind == "removal" else "added"
    run = ", in a shorter run" if "rehearsal" in found else ""
    axes.set(title=f"{unit.capitalize()} {verb} by value{run}", xlabel=f"% of {unit} {verb}")
    axes.set(ylabel=f"test {metric}")
    axes.legend()
