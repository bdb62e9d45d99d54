"""The comparison of a sweep's jobs."""

from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dataworth.report.plots import panel
from dataworth.results.manifest import ResultFolder
from dataworth.results.tables import write_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

TABLE, PLOT = "sweep.csv", "sweep.png"
MOST_PANELS = 9
MEANINGS = {
    "error": "error: sampling noise over the spread of the values. Lower is better.",
    "agreement": "agreement: the mean rank correlation with the other jobs' values.",
    "removal/best_first": "removal, addition: the test score's lead over a random order. Good "
    "values make removal/worst_first and addition/best_first high, and the other two low.",
}


class Sweep:
    """`jobs` maps a job's folder to its `overrides`, and to its `metrics` or its `error`."""

    def __init__(self, jobs: dict[str, dict[str, Any]]) -> None:
        import pandas as pd

        self.jobs, self.failed = jobs, [name for name, job in jobs.items() if "error" in job]
        given = [
            dict(word.lstrip("+").partition("=")[::2] for word in job["overrides"])
            for job in jobs.values()
        ]
        settings = pd.DataFrame(given, index=list(jobs))
        self.settings = settings.loc[:, settings.nunique(dropna=False) > 1]  # those swept over

    @cached_property
    def metrics(self) -> "pd.DataFrame":
        import pandas as pd

        found = [job.get("metrics", {"status": "failed"}) for job in self.jobs.values()]
        return pd.DataFrame(found, index=list(self.jobs)).drop(
            columns=list(self.settings), errors="ignore"
        )

    def frame(self) -> "pd.DataFrame":
        return self.settings.join(self.metrics).rename_axis("job").reset_index()

    def save(self, folder: Path) -> None:
        columns = {name: column.to_numpy() for name, column in self.frame().items()}
        causes = np.array([job.get("error", "") for job in self.jobs.values()])
        target = ResultFolder(folder)
        target.replace({TABLE: partial(write_table, columns=columns | {"failure": causes})})
        numbers = (
            self.metrics.select_dtypes("number").replace(np.inf, np.nan).dropna(axis=1, how="all")
        )
        varied = [name for name in numbers if numbers[name].nunique() > 1] or list(numbers)
        drawings = {name: partial(self._draw, numbers[name]) for name in varied[:MOST_PANELS]}
        if drawings:
            target.replace({PLOT: panel(drawings).savefig}, keep=[TABLE])

    def _draw(self, column: "pd.Series", axes: "Axes") -> None:
        """Jobs that differ only in their seed share a line."""
        others = self.settings.drop(columns="seed", errors="ignore").astype(str)
        names = [", ".join(cells) or "all" for cells in others.to_numpy()]
        lines = list(dict.fromkeys(names))
        axes.plot(column.to_numpy(), [lines.index(name) for name in names], "o", alpha=0.7)
        axes.set_yticks(range(len(lines)), lines, parse_math=False)
        axes.set(title=column.name, ylim=(len(lines) - 0.5, -0.5))

    def __str__(self) -> str:
        table = self.frame().to_string(index=False, na_rep="", float_format=_short)
        failures = [f"Job {name} failed: {self.jobs[name]['error']}" for name in self.failed]
        keys = [text for name, text in MEANINGS.items() if name in self.metrics]
        return "\n".join([table, *keys, *failures])


def _short(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.3g}"
