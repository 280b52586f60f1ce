"""Items by grade and size, in the order that a packhouse lists them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import TypeVar

from cropline_cloud_sync.reporting.listing import share
from cropline_cloud_sync.reporting.outcome import Outcome
from cropline_cloud_sync.reporting.selection import Json
from cropline_cloud_sync.reporting.sums import Tally

Items = dict[Outcome, Tally]
Key = TypeVar("Key", bound=Hashable)


def merged_by(items: Items, key: Callable[[Outcome], Key]) -> dict[Key, Tally]:
    """The largest first."""
    merged: defaultdict[Key, Tally] = defaultdict(Tally)
    for outcome, tally in items.items():
        merged[key(outcome)].add(*tally.values())
    return dict(sorted(merged.items(), key=lambda pair: -pair[1].amount))


def grades_and_sizes(items: Items, total: int) -> Json:
    volume_ml = sum(tally.volume_ml for tally in items.values())

    def figures(tally: Tally) -> Json:
        return {
            "items": int(tally.amount),
            "share": share(tally.amount, total),
            "volume_share": share(tally.volume_ml, volume_ml) if tally.volume_ml else None,
            "mean_diameter_mm": round(_mean_mm(tally), 1) if tally.measured else None,
        }

    by_size = merged_by(items, lambda o: o.size)
    sizes = sorted(by_size, key=lambda s: (s is None, _mean_mm(by_size[s]), _natural(s or "")))
    grades = []
    for fate, grade in dict.fromkeys(
        (o.fate_of_grade, o.grade) for o in sorted(items, key=_grade_order)
    ):
        own = {
            o: tally for o, tally in items.items() if (o.fate_of_grade, o.grade) == (fate, grade)
        }
        (whole,) = merged_by(own, lambda _: None).values()
        sized = merged_by(own, lambda o: o.size)
        grades.append(
            {"grade": grade, "fate": fate, **figures(whole)}
            | {"astray": int(sum(tally.amount for o, tally in own.items() if o.astray))}
            | {"sizes": [{"size": s, **figures(sized[s])} for s in sizes if s in sized]}
        )
    return {"grades": grades, "sizes": [{"size": s, **figures(by_size[s])} for s in sizes]}


def _mean_mm(tally: Tally) -> float:
    # The order in which a database adds must not tip a later rounding.
    return round(tally.diameter_mm, 4) / tally.measured if tally.measured else math.inf


def _grade_order(outcome: Outcome) -> tuple[object, ...]:
    fates = "sells", "rejected", "uninspected"
    rank = math.inf if outcome.rank is None else outcome.rank
    return fates.index(outcome.fate_of_grade), rank, _natural(outcome.grade)


def _natural(name: str) -> list[str]:
    """So that 88 comes before 100."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
