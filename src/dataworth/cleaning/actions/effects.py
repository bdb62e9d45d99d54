"""Drop the rows that do most harm on the clean rows, refit, and look again."""

from collections.abc import Iterator

import numpy as np

from dataworth.budget import Cost
from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence

MAX_SHARE = 0.6  # of the rows, dropped by the last round
GROWTH = 1.5  # the share after round r goes as r to this power, so early rounds are small
MEMORY = 0.5  # how much the earlier rounds' effects count, as a few halves are noisy


class DropHarmful(Action):
    name, words = "effects", "dropping harmful rows"

    def steps(self, evidence: Evidence) -> int:
        return evidence.rounds * evidence.has_clean_rows

    def cost(self, evidence: Evidence) -> Cost:
        return evidence.effects.cost

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        problem, reader = evidence.problem, evidence.effects
        change, n = Change.none(problem.data.pool.y), len(problem.data.pool)
        rng, effects = np.random.default_rng(problem.config.seed), np.zeros(n)
        model = "a linear model" if reader.by_stand_in else "the model"
        for turn in range(1, evidence.rounds + 1):
            effects = MEMORY * effects + reader.among(change.keep, rng)
            total = int(np.ceil(n * MAX_SHARE * (turn / evidence.rounds) ** GROWTH))
            harmful = np.flatnonzero(change.keep & (effects < 0))
            rows = harmful[np.argsort(effects[harmful], kind="stable")][: total - change.count]
            change = change.dropping(rows, f"makes {model} worse on the clean rows (round {turn})")
            yield change
