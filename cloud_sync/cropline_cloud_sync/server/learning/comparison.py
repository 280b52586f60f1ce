"""Weighs held-out items so that they stand for the line, and compares two models on them.

Doubtful items are sent, and labelled, far more often than they occur. The random share shows how
common each kind of item is; a kind's labelled items divide that weight among them.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cropline_cloud_sync.protocol.messages import Body
from cropline_models.errors import InputError

MIN_HELD_OUT, MIN_A_SIDE, MIN_RANDOM = 20, 3, 20
MIN_COVERED = 0.9


class Kind(NamedTuple):
    """What is known of an item before anyone labels it."""

    verdict: str
    doubtful: bool


class Rates(Body):
    mistakes: float
    good_lost: float
    bad_passed: float
    rejected: float


class Scores(Body):
    current_sha256: str
    trained_on: int
    held_out: int
    current: Rates
    candidate: Rates

    @property
    def better(self) -> bool:
        """Where few fruit are bad, passing all makes few mistakes. The second test stops that."""
        new, old = self.candidate, self.current
        balanced = new.good_lost + new.bad_passed <= old.good_lost + old.bad_passed
        return new.mistakes < old.mistakes and balanced


def weigh(kinds: Sequence[Kind], bad: Sequence[bool], random: Mapping[Kind, int]) -> list[float]:
    """Return weights that sum to 1, or refuse if these items can't stand for the line."""
    if len(bad) < MIN_HELD_OUT or min(sum(bad), len(bad) - sum(bad)) < MIN_A_SIDE:
        raise InputError(
            f"too few labels to test a new model: {len(bad)} items are held out, {sum(bad)} of "
            f"them bad, and it takes {MIN_HELD_OUT}, with {MIN_A_SIDE} good and {MIN_A_SIDE} bad. "
            "Label more in the review queue; three in ten are held out."
        )
    if (drawn := sum(random.values())) < MIN_RANDOM:
        raise InputError(
            f"only {drawn} items of the random share have come, and it takes {MIN_RANDOM} to tell "
            "what the line carries. Let it run, or raise mqtt.random_share."
        )
    labelled = Counter(kinds)
    if sum(random.get(kind, 0) for kind in labelled) < MIN_COVERED * drawn:
        raise InputError(
            "the labelled items are unlike much of what the line carries. "
            "Label more in the review queue, without skipping the easy ones."
        )
    # Half an item more, so that a kind too rare for the random share still counts a little.
    shares = {kind: random.get(kind, 0) + 0.5 for kind in labelled}
    return [shares[kind] / sum(shares.values()) / labelled[kind] for kind in kinds]


def rates(rejected: Sequence[bool], bad: Sequence[bool], weights: Sequence[float]) -> Rates:
    table = list(zip(rejected, bad, weights, strict=True))
    lost = sum(weight for out, is_bad, weight in table if out and not is_bad)
    passed = sum(weight for out, is_bad, weight in table if is_bad and not out)
    bad_share = sum(weight for _, is_bad, weight in table if is_bad)
    return Rates(
        mistakes=round(lost + passed, 6),
        good_lost=round(lost / (1 - bad_share), 6),
        bad_passed=round(passed / bad_share, 6),
        rejected=round(sum(weight for out, _, weight in table if out), 6),
    )
