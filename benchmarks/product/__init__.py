"""Every scorer, selector and diagnostic: by size, learner and shape, in Python and as commands."""

from functools import cache

from benchmarks.product.cell import Cell, Figures, as_command, in_python
from benchmarks.timing import header, row
from dataworth import catalog

GROUPS = {"value": "method", "select": "selector", "diagnose": "defect"}
JOBS = [(command, name) for command, group in GROUPS.items() for name in catalog.names(group)]
SIZES = (100, 1000, 10_000, 100_000)
LEARNERS = ("knn", "mlp", "cnn", "forest")
SHAPES = ("wide", "text", "classes", "rare", "unscaled", "regression")
NO_LEARNER = ("knn_shapley", "mislabel", "lava", "random", "facility", "kcenter")
COMMONEST = ["shapley", "loo", "influence", "knn_shapley", "mislabel"]

measured = cache(in_python)
ratios = {}


def shown(cell):
    """Seconds, peak gigabytes, and the peer's seconds over ours."""
    if not isinstance(found := measured(cell), Figures):
        return found
    if found.ratio:
        ratios[cell] = found.ratio
    return f"{seconds(found.seconds)} s, {found.memory:.1f} GB{times(found.ratio)}"


def seconds(time):
    return f"{time:.0f}" if time >= 10 else f"{time:.2g}"


def times(ratio):
    return f", {ratio:.{int(ratio < 10)}f}x" if ratio else ""


def table(title, columns, lines):
    print(f"\n### {title}\n")
    header("Job", *columns)
    for (command, name), cells in lines:
        row(f"{command} `{name}`", *cells)


def by_size():
    lines = ((job, (shown(Cell(*job, n)) for n in SIZES)) for job in JOBS)
    table("By size", [f"{n:,} rows" for n in SIZES], lines)


def by_learner():
    def cell(job, learner, n=100):
        return shown(Cell(*job, n, "images" if learner == "cnn" else "plain", learner))

    jobs = [job for job in JOBS if job[1] not in NO_LEARNER and job != ("value", "auto")]
    table("By learner", LEARNERS, ((job, (cell(job, own) for own in LEARNERS)) for job in jobs))
    learners, job = (*LEARNERS, "adaboost", "boosting"), ("value", "shapley")
    print()
    header("`shapley` on", *learners)
    for n in SIZES[:2]:
        row(f"{n:,} rows", *(cell(job, learner, n) for learner in learners))


def by_shape():
    jobs = [*(("value", name) for name in COMMONEST), ("select", "auto"), ("diagnose", "core")]
    for n, some in ((1000, jobs), (10_000, [jobs[0], jobs[3], jobs[5]])):
        lines = ((job, (shown(Cell(*job, n, shape)) for shape in SHAPES)) for job in some)
        table(f"By shape, at {n:,} rows", SHAPES, lines)


def commands():
    def cell(job, n):
        if (python := measured(Cell(*job, n))) == "refused":
            return python
        found = as_command(Cell(*job, n))
        return f"{found.seconds:.1f} s, {found.memory:.1f} GB"

    lines = ((job, (cell(job, n) for n in SIZES)) for job in JOBS)
    table("As commands", [f"{n:,} rows" for n in SIZES], lines)


def main():
    for part in (by_size, by_learner, by_shape, commands):
        part()
    print(f"\n{sum(x < 2 for x in ratios.values())} of {len(ratios)} ratios are under 2:\n")
    for cell in sorted((cell for cell in ratios if ratios[cell] < 2), key=ratios.get):
        print(f"- {cell}{times(ratios[cell])}")
