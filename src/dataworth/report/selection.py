"""A selection, in words and pictures."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from dataworth.evaluation.curves import against_random
from dataworth.report.base import Report, of_class
from dataworth.report.plots import Drawing
from dataworth.report.small_tables import as_text
from dataworth.results.selection import Selection
from dataworth.results.tables import Columns, as_columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes

VERDICTS = {"better": "better than", "level": "no clear gain over", "worse": "worse than"}
ENDINGS = {
    "budget": "Time ran out, so this is the best choice found until then.",
    "partial": "Interrupted: this choice is partial and was not checked.",
}


class SelectionReport(Report, Selection):
    @property
    def _measure(self) -> str:
        rows = "Test" if self.scored_on == "test" else "Validation"
        return f"{rows} {self.about['metric']}" if "metric" in self.about else "Utility"

    def finding(self) -> str:
        sentences = [self._verdict(), ENDINGS.get(self.status)]
        if len(self.ids) < self.k:
            sentences.append(f"That is fewer rows than k={self.k:,}.")
        if self.check and self.scored_on == "valid" and "metric" in self.about:
            sentences.append(
                "No rows could be spared for a test, so that figure flatters the choice."
            )
        return " ".join(filter(None, sentences))

    def _verdict(self) -> str:
        about, chose = self.about, f"{self.selector} chose {len(self.ids):,} of {self.pool:,} rows"
        metric = f"{about['metric']}{of_class(about)}" if "metric" in about else "utility"
        if self.score is None:
            model = f" for {about['learner']} and {metric}" if "learner" in about else ""
            return f"{chose}{model}, and the choice was not checked."
        mean, spread = self.check[1][self.scored_on] or 0.0, self.check[1]["spread"] or 0.0
        rows = "test" if self.scored_on == "test" else "validation"
        measure = f"{about['learner']}'s {rows} {metric}" if "learner" in about else "the utility"
        where = "in a rehearsal on fewer rows " if self.rehearsed else ""
        return (
            f"{chose}, and {where}that is {VERDICTS[against_random(self.score - mean, spread)]} "
            f"random rows: {measure} is {self.score:.4g}, against {mean:.4g} ± {spread:.2g}."
        )

    def details(self) -> dict[str, Columns]:
        tables = {}
        if self.check:
            names = ["subset", "rows", "fits", "valid", "test", "spread"]
            names = [name for name in names if name != "test" or self.scored_on == "test"]
            shown = (
                names if "metric" in self.about else [n.replace("valid", "utility") for n in names]
            )
            lines = [list(map(dict(line).get, names)) for line in self.check]
            tables["Beside the alternatives"] = as_columns(lines, shown)
        tables["Stages"] = as_columns(Counter(self.stages.tolist()).items(), ("stage", "rows"))
        if self.duplicates:
            tables["Clusters of copies and near copies"] = {
                k: np.array(v) for k, v in self.duplicates.items()
            }
        return tables

    def drawings(self) -> dict[str, Drawing]:
        return {"check": self._draw_check} if self.check else {"stages": self._draw_stages}

    def _draw_check(self, axes: "Axes") -> None:
        for place, line in enumerate(self.check):
            score, colour = line[self.scored_on] or 0.0, "C0" if place == 0 else "0.45"
            axes.errorbar(score, place, xerr=line["spread"], fmt="o", color=colour, capsize=4)
            shift = {"xytext": (0, 8), "textcoords": "offset points", "ha": "center"}
            axes.annotate(f"{score:.4g}", (score, place), **shift)  # type: ignore[arg-type]
        axes.set_yticks(range(len(self.check)), [line["subset"] for line in self.check])
        axes.margins(x=0.1)
        axes.set(title=f"{self.check[1]['rows']:,} rows, chosen in each way", xlabel=self._measure)
        axes.set_ylim(len(self.check) - 0.5, -0.7)

    def _draw_stages(self, axes: "Axes") -> None:
        counts = Counter(self.stages.tolist())
        axes.bar(list(counts), list(counts.values()))
        axes.set(title="Rows by the stage that chose them", xlabel="stage", ylabel="rows")

    def metrics(self) -> dict[str, float | str]:
        own = {name: getattr(self, name) for name in ("status", "k", "fits", "seconds")}
        for place, line in enumerate(self.check):
            name = line["subset"].split()[0].replace("-", "") if place else "selection"
            figures = {"valid": line["valid"], "test": line["test"], "spread": line["spread"]}
            own |= {f"{key}/{name}": x for key, x in figures.items() if x is not None}
        return own

    def __str__(self) -> str:
        spent = f"{self.fits:,} fits in {self.seconds:.1f} s"
        spent += f", and {self.check_fits:,} more for the check." if self.check else "."
        tables = [as_text(table) for table in list(self.details().values())[: 1 + bool(self.check)]]
        return "\n\n".join(["\n".join([self.finding(), spent, *self.notes]), *tables])
