"""Works out what was wetted, from the valves' transitions alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cropline_cloud_sync.protocol.ground import totals
from cropline_edge.config.sprayer import Nozzle
from cropline_edge.core.item import Record
from cropline_edge.sim.produce import Fruit
from cropline_edge.sim.valves import flowing_s
from cropline_hardware.gpio.fake import Transition

if TYPE_CHECKING:
    from cropline_edge.sim.field.plant import FieldPlant

SAMPLE_MM = 4.0
TOUCHED_SHARE = 0.8  # Of a plant's size. Tiles share their borders, so the rim does not count.
# A valve needs this long to notice that the machine has stopped.
STOPPING_S = 0.3


class FieldScore:
    def __init__(self, plant: "FieldPlant") -> None:
        self.hit: set[Fruit] = set()
        self.wetted: set[Fruit] = set()
        self._plant = plant
        self._counts: Counter[str] = Counter()
        self._strips: list[Record] = []
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._edges_mm: list[float] = []

    def add(self, record: Record) -> None:
        if record.get("kind") == "ground":
            self._strips.append(record | {"shapes": []})
        else:
            self._counts.update(["records", record["verdict"]] + ["late"] * record["late"])

    def summary(self, transitions: list[Transition]) -> dict[str, Any]:
        plant, sums = self._plant, self._sums
        for nozzle in plant.config.ejector:
            furthest_mm = -1e18
            for from_s, to_s in flowing_s(plant.seed, nozzle, transitions):
                from_mm, to_mm = map(plant.drive.mm_at, (from_s, to_s))
                sums["litres"] += (to_s - from_s) / 60 * nozzle.flow_l_min
                sums["repeated_mm"] += max(min(furthest_mm, to_mm) - from_mm, 0)
                ticks_s = (from_s + n / 100 for n in range(round(100 * (to_s - from_s))))
                stood = (
                    plant.drive.speed_at(s) <= 0 >= plant.drive.speed_at(s - STOPPING_S)
                    for s in ticks_s
                )
                sums["standing_s"] += sum(stood) / 100
                self._judge(nozzle, from_mm, to_mm)
                furthest_mm = max(furthest_mm, to_mm)
        targets = [each for each in plant.fruit if not each.good]
        crop = [each for each in plant.fruit if each.good]
        edges_mm = sorted(self._edges_mm)
        return {
            "targets": len(targets),
            "hit": len(self.hit) / len(targets),
            "wasted": sums["wasted_m2"] / sums["sprayed_m2"] if sums["sprayed_m2"] else 0.0,
            "crop_hit": len(self.wetted) / len(crop) if crop else 0.0,
            "edge_error_p99_mm": round(edges_mm[int(0.99 * len(edges_mm))], 1)
            if edges_mm
            else None,
            "sprayed_standing_s": sums["standing_s"],
            "sprayed_twice_mm": round(sums["repeated_mm"]),
            "true_litres": round(sums["litres"], 4),
            **{key: self._counts[key] for key in ("records", "uninspected", "late")},
            **totals(self._strips),
        }

    def _judge(self, nozzle: Nozzle, from_mm: float, to_mm: float) -> None:
        plant, config = self._plant, self._plant.config
        near = plant.near(from_mm + nozzle.x_mm, to_mm + nozzle.x_mm)
        meant = [
            (each, place)
            for each, place in near
            if not each.good and config.bank_for(each.label) == nozzle.outlet
        ]
        samples = max(round((to_mm - from_mm) / SAMPLE_MM), 1)
        area_m2 = abs(to_mm - from_mm) / samples * nozzle.width_mm / 1e6
        for n in range(samples):
            travel_mm = from_mm + (n + 0.5) / samples * (to_mm - from_mm)
            offsets = dict(self._under(nozzle, near, travel_mm))
            wanted = [each for each, _ in meant if each in offsets]
            reached = [
                each
                for each in wanted
                if abs(offsets[each].real) <= each.length_mm / 2 + config.targets.margin_mm
            ]
            self._sums["sprayed_m2"] += area_m2
            self._sums["wasted_m2"] += area_m2 * (not reached)
            for each, offset in offsets.items():
                # A hit is on its very middle; a crop plant suffers from a touch.
                if (
                    each in wanted
                    and abs(offset.real) <= SAMPLE_MM
                    and abs(offset.imag) <= nozzle.width_mm / 2
                ):
                    self.hit.add(each)
                if (
                    each.good
                    and max(abs(offset.real), abs(offset.imag) - nozzle.width_mm / 2)
                    < TOUCHED_SHARE * each.length_mm / 2
                ):
                    self.wetted.add(each)
        for travel_mm, side in (from_mm, 1), (to_mm, -1):
            planned_mm = [
                abs(offset.real - side * (each.length_mm / 2 + config.targets.margin_mm))
                for each, offset in self._under(nozzle, meant, travel_mm, leeway_mm=15)
            ]
            self._edges_mm += sorted(planned_mm)[:1]

    def _under(
        self,
        nozzle: Nozzle,
        plants: list[tuple[Fruit, complex]],
        travel_mm: float,
        leeway_mm: float = 0,
    ) -> Iterator[tuple[Fruit, complex]]:
        """Yield the plants whose margin reaches the nozzle's track, and their offsets."""
        around_mm = self._plant.config.targets.margin_mm + nozzle.width_mm / 2 + leeway_mm
        for each, place in plants:
            offset = self._plant.drive.on_machine(place, travel_mm) - complex(
                nozzle.x_mm, nozzle.y_mm
            )
            if abs(offset.imag) <= each.length_mm / 2 + around_mm:
                yield each, offset
