"""Drop the rows that do most harm on the clean rows, refit, and look again."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dataworth.arrays import Floats
from dataworth.cleaning.base import Action
from dataworth.cleaning.change import Change
from dataworth.cleaning.evidence import Evidence

MAX_SHARE = 0.6  # of the rows, dropped by the last round
GROWTH = 1.5  # the share after round r goes as r to this power, so early rounds are small
MEMORY = 0.5  # how much the earlier rounds' effects count, as a few halves are noisy
MIN_DOUBT = 0.03  # added to the chance of a wrong label, as a row can do harm with a right one


@dataclass(frozen=True)
class DropHarmful(Action):
    """With `by_doubt`, an effect counts by the chance that its row's label is wrong."""

    by_doubt: bool = False
    name, words = "effects", "dropping harmful rows"
    reads_effects = True

    def steps(self, evidence: Evidence) -> int:
        return evidence.rounds * evidence.has_clean_rows

    def changes(self, evidence: Evidence) -> Iterator[Change]:
        start = Change.none(evidence.problem.data.pool.y)
        doubted = self.by_doubt and evidence.has_suspects
        weights = evidence.suspects.p_wrong + MIN_DOUBT if doubted else 1.0
        return dropped_in_rounds(evidence, start, evidence.rounds, MAX_SHARE, weights)


def dropped_in_rounds(
    evidence: Evidence, change: Change, rounds: int, share: float, weights: Floats | float = 1.0
) -> Iterator[Change]:
    """`change` with more rows dropped after each round, up to `share` of them."""
    rng, n = np.random.default_rng(evidence.problem.config.seed), len(change.y)
    model, effects = "a linear model" if evidence.effects.by_stand_in else "the model", np.zeros(n)
    for turn in range(1, rounds + 1):
        effects = MEMORY * effects + weights * evidence.effects.among(change.keep, rng)
        count = int(np.ceil(n * share * (turn / rounds) ** GROWTH)) - np.count_nonzero(~change.keep)
        harmful = np.flatnonzero(change.keep & (effects < 0))
        rows = harmful[np.argsort(effects[harmful], kind="stable")][:count]
        change = change.dropping(rows, f"makes {model} worse on the clean rows (round {turn})")
        yield change
