"""What the trials say about the chosen settings."""

import math
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cropline_models.importing.trials import Trial

_MEANING = {
    "channels": "the channel order",
    "scale": "the scale",
    "crop": "the crop",
    "crop-pct": "the crop",
    "classes": "the class order",
}
# A lead is in standard deviations of luck, and a gain in accuracy.
_SUSPECT_LEAD, _PLAIN_LEAD = 2, 3
_LEAST_GAIN, _PLAIN_GAIN = 0.03, 0.15
_NEAR_GUESSING = 0.1  # Of the way from guessing to always right.
_SHOWN = 3


class Advice(NamedTuple):
    text: str
    refuse: bool


def advise(chosen: Trial, others: Sequence[Trial], class_count: int) -> Advice | None:
    """`others` has the best first, and `class_count` counts the classes that have pictures."""
    guessing = chosen.accuracy <= 1 / class_count + _NEAR_GUESSING * (1 - 1 / class_count)
    better = [
        trial
        for trial in others
        if trial.accuracy >= chosen.accuracy + (_PLAIN_GAIN if guessing else _LEAST_GAIN)
        and (_lead(trial, chosen) >= _SUSPECT_LEAD or (trial.accuracy == 1 and guessing))
    ]
    said = f"gets {chosen.accuracy:.0%} of {len(chosen.right)} labelled pictures right"
    if not better:
        text = (
            f"It {said}, which is about as good as guessing, and no usual setting helps. Check "
            "--mean, --std and --size, and that it was trained on pictures like these."
        )
        return Advice(text, refuse=True) if guessing else None
    best = better[0]
    plain = (
        guessing
        or _lead(best, chosen) >= _PLAIN_LEAD
        or best.accuracy >= chosen.accuracy + _PLAIN_GAIN
    )
    changes = best.changes(chosen)
    wrong = dict.fromkeys(_MEANING[key] for key in changes)
    what = " and ".join(wrong).capitalize()
    verb = "may be" if not plain else "look" if len(wrong) > 1 else "looks"
    text = (
        f"{what} {verb} wrong: the model {said}, but {best.accuracy:.0%} with "
        f"{as_command(changes)}."
    )
    rivals = [
        f"{trial.accuracy:.0%} with {as_command(trial.changes(chosen))}"
        for trial in better[1:]
        if len(trial.changes(chosen)) <= len(changes) and _lead(best, trial) < _SUSPECT_LEAD
    ]
    if rivals:
        text += f" It also gets {', and '.join(rivals[:_SHOWN])}; use what it was trained with."
    return Advice(text, refuse=plain)


def as_command(options: Mapping[str, str]) -> str:
    return " ".join(f"--{key} {shlex.quote(value)}" for key, value in options.items())


def _lead(trial: Trial, other: Trial) -> float:
    """McNemar's statistic, on the pictures that only one of the two gets right."""
    won, lost = int((trial.right > other.right).sum()), int((trial.right < other.right).sum())
    return (won - lost) / math.sqrt(max(won + lost, 1))
