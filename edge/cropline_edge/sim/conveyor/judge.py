"""Works out where each fruit physically went, from the valves' transitions alone."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cropline_edge.config.conveyor import BeltEjector
from cropline_edge.config.schema import END
from cropline_edge.sim.plant import FLOOR
from cropline_edge.sim.produce import Fruit
from cropline_edge.sim.valves import flowing_s
from cropline_hardware.gpio.fake import Transition

if TYPE_CHECKING:
    from cropline_edge.sim.conveyor.plant import ConveyorPlant

JET_WIDTH_SHARE = 0.15  # Of the shortest item.


def landings(plant: "ConveyorPlant", transitions: list[Transition]) -> dict[Fruit, str]:
    """A jet that reaches a fruit's middle ejects it. One that only grazes it spills it."""
    landed: dict[Fruit, str] = {}
    for ejector in sorted(plant.config.ejector, key=lambda each: each.position_mm):
        lane = plant.lanes[ejector.lane]
        hits: dict[Fruit, str] = {}
        for from_mm, to_mm in _swept_mm(plant, ejector, transitions):
            n = bisect_left(lane, from_mm, key=lambda fruit: fruit.middle_mm + fruit.length_mm / 2)
            while n < len(lane) and lane[n].middle_mm - lane[n].length_mm / 2 < to_mm:
                if from_mm <= lane[n].middle_mm <= to_mm:
                    hits[lane[n]] = ejector.outlet
                hits.setdefault(lane[n], FLOOR)
                n += 1
        landed = hits | landed
    return dict.fromkeys(plant.fruit, END) | landed


def _swept_mm(
    plant: "ConveyorPlant", ejector: BeltEjector, transitions: list[Transition]
) -> Iterator[tuple[float, float]]:
    """Yield the stretches of belt that passed the nozzle while air came out."""
    half_jet_mm = JET_WIDTH_SHARE * plant.config.items.min_length_mm / 2
    for times_s in flowing_s(plant.seed, ejector, transitions):
        from_mm, to_mm = (plant.belt.mm_at(at_s) - ejector.position_mm for at_s in times_s)
        yield from_mm - half_jet_mm, to_mm + half_jet_mm
