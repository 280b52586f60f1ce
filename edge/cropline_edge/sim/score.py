"""Compares a station's records with what happened to the fruit."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from cropline_edge.core.item import Record
from cropline_edge.sim.rendered import RenderedProduce

if TYPE_CHECKING:
    from cropline_edge.sim.plant import FruitPlant


class Claim(NamedTuple):
    """The little of a record that scoring needs; a long run can't keep them whole."""

    verdict: str
    outlet: str | None
    planned_outlet: str
    late: bool
    sells: bool


class Score:
    def __init__(self, plant: "FruitPlant") -> None:
        self.claims: list[Claim | None] = [None] * len(plant.fruit)
        """By the fruit's number."""
        self._kinds: dict[Claim, Claim] = {}  # There are few, so fruit share them.
        self.counts: Counter[str] = Counter()
        self._plant = plant
        self._grades: Counter[str] = Counter()
        self._valve_late_ms: Counter[float] = Counter()
        self._diameter_error_mm: float | None = None

    def add(self, record: Record) -> None:
        unclaimed = [
            fruit for fruit in self._plant.fruit_of(record) if not self.claims[fruit.number]
        ]
        claim = Claim(*(record[key] for key in Claim._fields))
        for fruit in unclaimed:
            self.claims[fruit.number] = self._kinds.setdefault(claim, claim)
        self.counts.update(records=1, doubles=record.get("double", False), phantoms=not unclaimed)
        self.counts[record["verdict"]] += len(unclaimed)
        self._grades[record["grade"]] += len(unclaimed)
        self.counts["late"] += record["late"] * len(unclaimed)
        diameter_mm = record["measures"].get("diameter_mm")
        # Only a rendered fruit has a true diameter.
        if diameter_mm and len(unclaimed) == 1 and isinstance(self._plant.produce, RenderedProduce):
            error_mm = round(abs(diameter_mm - unclaimed[0].length_mm), 2)
            self._diameter_error_mm = max(self._diameter_error_mm or 0, error_mm)
        if record["timings"]["valve_late_ms"] is not None:
            self._valve_late_ms[record["timings"]["valve_late_ms"]] += 1

    def summary(self) -> dict[str, Any]:
        """Count fruit, not records, except for `records`, `doubles` and `phantoms`."""
        plant, config = self._plant, self._plant.config
        packed = {claim.planned_outlet for claim in self._kinds if claim.sells}
        packed = packed or {config.outlets.passed}
        misrouted, fates = 0, Counter[tuple[bool, bool]]()
        for fruit, claim, place in zip(plant.fruit, self.claims, plant.landings(), strict=True):
            misrouted += not claim or claim.outlet != place
            # In shadow mode nothing fires, so judge what would have.
            judged = claim.planned_outlet if claim and config.station.shadow else place
            fates[fruit.good, judged in packed] += 1
        return {
            "items": len(plant.fruit),
            "passed": self.counts["pass"],
            "rejected": self.counts["reject"],
            "uninspected": self.counts["uninspected"],
            "grades": dict(self._grades.most_common()),
            "late": self.counts["late"],
            "misrouted": misrouted,
            "unrecorded": self.claims.count(None),
            "outlet_unknown": sum(c is not None and c.outlet is None for c in self.claims),
            "good_lost": _share(fates[True, False], fates[True, True]),
            "bad_passed": _share(fates[False, True], fates[False, False]),
            **{key: int(self.counts[key]) for key in ("records", "doubles", "phantoms")},
            "valve_late_p99_ms": p99(self._valve_late_ms),
            "diameter_error_mm": self._diameter_error_mm,
            **plant.figures(),
        }


def p99(counts: Counter[float]) -> float | None:
    below = int(0.99 * counts.total())
    for value in sorted(counts):
        if (below := below - counts[value]) < 0:
            return value
    return None


def _share(these: int, others: int) -> float:
    return these / (these + others) if these else 0.0
