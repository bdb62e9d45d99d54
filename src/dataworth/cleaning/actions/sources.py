"""Drop whole sources, the worst first."""

from collections.abc import Iterator

import numpy as np

from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence

MAX_STEPS = 8


class DropSources(Action):
    """By their rows' mean effect on the clean rows, or else by their share of wrong labels."""

    name, words = "sources", "dropping sources"
    reads_effects = reads_suspects = True

    def steps(self, evidence: Evidence) -> int:
        rated = evidence.has_clean_rows or evidence.has_suspects
        return len(_counts(evidence)) if rated else 0

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        data, rng = evidence.problem.data, np.random.default_rng(evidence.problem.config.seed)
        names, source = np.unique(np.asarray(data.groups), return_inverse=True)
        change, left = Change.none(data.pool.y), np.arange(len(names))
        for count in _counts(evidence):
            if evidence.has_clean_rows:
                worth, fault = evidence.effects.among(change.keep, rng), "do most harm"
            else:
                worth, fault = -evidence.suspects.p_wrong, "have most wrong labels"
            means = np.bincount(source, worth) / np.bincount(source)
            left = left[np.argsort(means[left], kind="stable")]
            worst, left = np.split(left, [count - len(names) + len(left)])
            for place in worst:
                reason = f"its source, {names[place]}, is among those that {fault}"
                change = change.dropping(np.flatnonzero(source == place), reason)
            yield change


def _counts(evidence: Evidence) -> list[int]:
    """How many sources are gone after each step: up to half of them."""
    groups = evidence.problem.data.groups
    most = 0 if groups is None else len(np.unique(groups)) // 2
    if most <= MAX_STEPS:
        return list(range(1, most + 1))
    return np.unique(np.geomspace(1, most, MAX_STEPS).round()).astype(int).tolist()
