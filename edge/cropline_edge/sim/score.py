"""Compares a station's records with what happened to the fruit."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from cropline_edge.core.item import Record
from cropline_edge.sim.produce import Fruit
from cropline_edge.sim.rendered import RenderedProduce
from cropline_hardware.gpio.fake import Transition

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
        self.claims: dict[Fruit, Claim] = {}
        self.counts: Counter[str] = Counter()
        self._plant = plant
        self._grades: Counter[str] = Counter()
        self._valve_late_ms: list[float] = []
        self._diameter_error_mm: float | None = None

    def add(self, record: Record) -> None:
        unclaimed = [fruit for fruit in self._plant.fruit_of(record) if fruit not in self.claims]
        self.claims |= dict.fromkeys(unclaimed, Claim(*(record[key] for key in Claim._fields)))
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
            self._valve_late_ms.append(record["timings"]["valve_late_ms"])

    def summary(self, transitions: list[Transition]) -> dict[str, Any]:
        """Count fruit, not records, except for `records`, `doubles` and `phantoms`."""
        config, claims, landed = self._plant.config, self.claims, self._plant.landings(transitions)
        misrouted = [f for f in landed if f not in claims or claims[f].outlet != landed[f]]
        if config.station.shadow:  # Nothing fires, so judge what would have.
            landed = landed | {f: claims[f].planned_outlet for f in landed if f in claims}
        packed = {claim.planned_outlet for claim in claims.values() if claim.sells}
        packed = packed or {config.outlets.passed}
        lateness_ms = sorted(self._valve_late_ms)
        return {
            "items": len(landed),
            "passed": self.counts["pass"],
            "rejected": self.counts["reject"],
            "uninspected": self.counts["uninspected"],
            "grades": dict(self._grades.most_common()),
            "late": self.counts["late"],
            "misrouted": len(misrouted),
            "unrecorded": sum(fruit not in claims for fruit in landed),
            "good_lost": _share([place not in packed for f, place in landed.items() if f.good]),
            "bad_passed": _share([place in packed for f, place in landed.items() if not f.good]),
            **{key: int(self.counts[key]) for key in ("records", "doubles", "phantoms")},
            "valve_late_p99_ms": lateness_ms[int(0.99 * len(lateness_ms))] if lateness_ms else None,
            "diameter_error_mm": self._diameter_error_mm,
            **self._plant.figures(),
        }


def _share(flags: list[bool]) -> float:
    return sum(flags) / len(flags) if flags else 0.0
