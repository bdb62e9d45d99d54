"""The plots of a valuation."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dataworth.arrays import Array, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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


def draw_sources(values: Floats, stderr: Floats, axes: "Axes") -> None:
    """By rank and not by name, since plots may leave the machine and names are the user's."""
    order, ranks = np.argsort(-values, kind="stable"), np.arange(1, len(values) + 1)
    axes.bar(ranks, values[order], yerr=1.96 * stderr[order] if stderr.any() else None)
    axes.locator_params("x", integer=True)
    axes.set(title="Value of each source", xlabel="rank", ylabel="value")


def draw_curves(found: dict[str, Any], kind: str, metric: str, unit: str, axes: "Axes") -> None:
    for order, line in found[kind].items():
        axes.plot(100 * np.array(found["share"]), line, label=order, **STYLES[order])
    verb = "removed" if kind == "removal" else "added"
    run = ", in a shorter run" if "rehearsal" in found else ""
    axes.set(title=f"{unit.capitalize()} {verb} by value{run}", xlabel=f"% of {unit} {verb}")
    axes.set(ylabel=f"test {metric}")
    axes.legend()
