"""Checks what became of an item against where a lane's jets really blew.

A valve answers late, so a belt that stops or starts abruptly moves a jet from its planned place.
"""

from cropline_edge.config.conveyor import BeltEjector, ItemsSection
from cropline_edge.core.flows import Flows
from cropline_edge.core.track import Track
from cropline_hardware.motion.messages import Flow, Outcome

# Of the shortest item: the width that a jet is trusted to have, and how far a place may be off.
JET_SHARE, AIM_ERROR_SHARE = 0.14, 0.04


class Jets:
    def __init__(self, ejectors: list[BeltEjector], items: ItemsSection) -> None:
        self._ejectors = sorted(ejectors, key=lambda each: each.position_mm)
        self._shortest_mm = items.min_length_mm
        self._error_mm = AIM_ERROR_SHARE * items.min_length_mm
        self.clearance_mm = JET_SHARE * items.min_length_mm / 2 + self._error_mm
        """From this far past a nozzle, an item's tail is safe from it."""
        self._flows = {each.pin: Flows(JET_SHARE * items.min_length_mm / 2) for each in ejectors}

    def add(self, flow: Flow) -> None:
        if flows := self._flows.get(flow.pin):
            flows.add(flow)

    def checked(self, outcome: Outcome, track: Track) -> Outcome:
        """Add the failure, if the item's jet may have missed it or another may have touched it."""
        if outcome.failure == "stopped" or (outcome.failure and outcome.fired_pin is not None):
            return outcome
        for ejector in self._ejectors:
            flows, at_mm = self._flows[ejector.pin], ejector.position_mm
            if ejector.pin == outcome.fired_pin:
                # Of several fruit, the first and the last may be of the shortest.
                spread_mm = max(track.length_mm - self._shortest_mm, 0) / 2 * track.several
                spread_mm += self._error_mm
                middle_mm = at_mm + track.middle_mm
                hit = flows.surely_covered((middle_mm - spread_mm, middle_mm + spread_mm))
                return outcome if hit else outcome._replace(failure="interrupted")
            body = at_mm + track.head_mm - self._error_mm, at_mm + track.tail_mm + self._error_mm
            if flows.may_have_touched(body):
                return outcome._replace(failure="grazed")
        return outcome
