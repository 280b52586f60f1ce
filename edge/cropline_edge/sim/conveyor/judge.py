"""Works out where each fruit physically went, from the valves' transitions alone."""

import math
from bisect import bisect_left
from typing import TYPE_CHECKING

from cropline_edge.config.schema import END
from cropline_edge.sim.plant import FLOOR
from cropline_edge.sim.valves import Flows
from cropline_hardware.gpio.fake import Transition

if TYPE_CHECKING:
    from cropline_edge.sim.conveyor.plant import ConveyorPlant

JET_WIDTH_SHARE = 0.15  # Of the shortest item.


class Jets:
    """A jet that reaches a fruit's middle ejects it. One that only grazes it spills it."""

    def __init__(self, plant: "ConveyorPlant") -> None:
        self._plant, self._flows = plant, Flows(plant.seed, plant.config.ejector)
        # A fate is (position, grazed, place), so the least one is the first to befall a fruit.
        self._fates = [(math.inf, False, END)] * len(plant.fruit)
        self._fates_by_pin = {
            each.pin: ((each.position_mm, False, each.outlet), (each.position_mm, True, FLOOR))
            for each in plant.config.ejector
        }

    def follow(self, transitions: list[Transition]) -> None:
        plant = self._plant
        half_jet_mm = JET_WIDTH_SHARE * plant.config.items.min_length_mm / 2
        for ejector, from_s, to_s in self._flows.ended_by(transitions):
            from_mm = plant.belt.mm_at(from_s) - ejector.position_mm - half_jet_mm
            to_mm = plant.belt.mm_at(to_s) - ejector.position_mm + half_jet_mm
            lane, (ejected, spilled) = plant.lanes[ejector.lane], self._fates_by_pin[ejector.pin]
            n = bisect_left(lane, from_mm, key=lambda fruit: fruit.middle_mm + fruit.length_mm / 2)
            while n < len(lane) and (fruit := lane[n]).middle_mm - fruit.length_mm / 2 < to_mm:
                fate = ejected if from_mm <= fruit.middle_mm <= to_mm else spilled
                self._fates[fruit.number] = min(self._fates[fruit.number], fate)
                n += 1

    def landings(self) -> list[str]:
        return [place for _, _, place in self._fates]
