"""Works out what was wetted, from the valves' transitions alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cropline_cloud_sync.protocol.ground import AREAS, totals
from cropline_edge.config.sprayer import Nozzle
from cropline_edge.core.item import Record
from cropline_edge.sim.produce import Fruit
from cropline_edge.sim.score import p99
from cropline_edge.sim.valves import Flows
from cropline_hardware.gpio.fake import Transition

if TYPE_CHECKING:
    from cropline_edge.sim.field.plant import FieldPlant

SAMPLE_MM = 4.0
TOUCHED_SHARE = 0.8  # Of a plant's size. Tiles share their borders, so the rim does not count.
# A valve needs this long to notice that the machine has stopped.
STOPPING_S = 0.3


class FieldScore:
    def __init__(self, plant: "FieldPlant") -> None:
        self._plant, self._flows = plant, Flows(plant.seed, plant.config.ejector)
        self._hit, self._wetted = bytearray(len(plant.fruit)), bytearray(len(plant.fruit))
        self._counts: Counter[str] = Counter()
        self._ground: Record = dict.fromkeys([*AREAS, "blanket_litres"], 0.0)  # All strips as one.
        self._litres: Counter[str] = Counter()
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._furthest_mm: dict[int, float] = {}
        self._edges_mm: Counter[float] = Counter()

    def add(self, record: Record) -> None:
        if record.get("kind") == "ground":
            self._ground = {key: value + record[key] for key, value in self._ground.items()}
            self._litres.update(record["litres"])
        else:
            self._counts.update(["records", record["verdict"]] + ["late"] * record["late"])

    def follow(self, transitions: list[Transition]) -> None:
        drive, sums = self._plant.drive, self._sums
        for nozzle, from_s, to_s in self._flows.ended_by(transitions):
            from_mm, to_mm = map(drive.mm_at, (from_s, to_s))
            furthest_mm = self._furthest_mm.get(nozzle.pin, from_mm)
            self._furthest_mm[nozzle.pin] = max(furthest_mm, to_mm)
            sums["litres"] += (to_s - from_s) / 60 * nozzle.flow_l_min
            sums["repeated_mm"] += max(min(furthest_mm, to_mm) - from_mm, 0)
            ticks_s = (from_s + n / 100 for n in range(round(100 * (to_s - from_s))))
            stood = (drive.speed_at(s) <= 0 >= drive.speed_at(s - STOPPING_S) for s in ticks_s)
            sums["standing_s"] += sum(stood) / 100
            self._judge(nozzle, from_mm, to_mm)

    def summary(self) -> dict[str, Any]:
        sums, crop = self._sums, sum(each.good for each in self._plant.fruit)
        targets = len(self._plant.fruit) - crop
        return {
            "targets": targets,
            "hit": sum(self._hit) / targets,
            "wasted": sums["wasted_m2"] / sums["sprayed_m2"] if sums["sprayed_m2"] else 0.0,
            "crop_hit": sum(self._wetted) / crop if crop else 0.0,
            "edge_error_p99_mm": p99(self._edges_mm),
            "sprayed_standing_s": sums["standing_s"],
            "sprayed_twice_mm": round(sums["repeated_mm"]),
            "true_litres": round(sums["litres"], 4),
            **{key: self._counts[key] for key in ("records", "uninspected", "late")},
            **totals([self._ground | {"litres": self._litres}]),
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
                    self._hit[each.number] = True
                if (
                    each.good
                    and max(abs(offset.real), abs(offset.imag) - nozzle.width_mm / 2)
                    < TOUCHED_SHARE * each.length_mm / 2
                ):
                    self._wetted[each.number] = True
        for travel_mm, side in (from_mm, 1), (to_mm, -1):
            planned_mm = [
                abs(offset.real - side * (each.length_mm / 2 + config.targets.margin_mm))
                for each, offset in self._under(nozzle, meant, travel_mm, leeway_mm=15)
            ]
            self._edges_mm.update(round(mm, 1) for mm in sorted(planned_mm)[:1])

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
