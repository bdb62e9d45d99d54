"""The sentence in which a run states its cost before it starts."""

import os

from dataworth.budget import Cost, about

CORE_SHARE = 0.7  # of a core's modelled speed that each of several gives, side by side


def expectation(cost: Cost | None, cores: int, cells: int, cap: float | None) -> str:
    """`cells` is the pool's size, and `cap` is in seconds."""
    import psutil

    # What is loaded, the pool's prepared copies, and a chunk for each core.
    loaded = psutil.Process().memory_info().rss
    memory = loaded + 16 * cells + 1.5e8 * min(cores, os.cpu_count() or 1)
    if cost is None:
        return f"Expect about {memory / 1e9:.1f} GB. This job's time is not modelled."
    fits, seconds = cost.fits, cost.work / max(1, CORE_SHARE * cores)
    if cap and cap < seconds:
        fits, seconds = fits * cap / seconds, cap
    count = f"{about(fits)} fit{'s' * bool(fits != 1)}, "
    return (
        f"Expect up to {count}{_duration(seconds)} on {cores} core{'s' * (cores > 1)} "
        f"and {memory / 1e9:.1f} GB."
    )


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{max(seconds, 1):.0f} s"
