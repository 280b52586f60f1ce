"""Without an encoder the belt's travel is only assumed, so the cameras must bear it out."""

from collections import defaultdict, deque
from statistics import fmean

from cropline_edge.config.conveyor import ItemsSection
from cropline_edge.core.track import FRUIT_SHARE, Sighting

# Perspective alone gives half of this.
MAX_SLIP_SHARE = 0.04
# In lengths of the shortest item: over this travel, that slip just leaves a jet on its middle.
REACH_LENGTHS = 7
# Over less travel, the error of a picture's edges would pass for slip.
ENOUGH_LENGTHS = 2
SAME_LENGTH_SHARE = 0.1


class Slip:
    def __init__(self, items: ItemsSection) -> None:
        self.borne_out_to_mm = 0.0
        """Up to this reading, fruit have been seen to move as assumed."""
        self.astray = False
        """They have been seen not to, and nothing has borne the speed out since."""
        self._shortest_mm = items.min_length_mm
        self._last: dict[str, tuple[float, list[Sighting]]] = {}
        # By camera: the reading, the travel up to it, and how far fruit fell behind in that.
        self._steps: dict[str, deque[tuple[float, float, float]]] = defaultdict(deque)
        self._unmeasured_stop_mm: float | None = None

    def on_stop(self, belt_mm: float) -> None:
        """How far a belt runs down and up shows only on a fruit that is seen before and after."""
        if self._unmeasured_stop_mm is None:
            self._unmeasured_stop_mm = belt_mm

    def lost(self, belt_mm: float) -> bool:
        """Tell that the cameras are blind or, once, that no fruit was in view across a stop."""
        stop_mm, reach_mm = self._unmeasured_stop_mm, REACH_LENGTHS * self._shortest_mm
        if stop_mm is not None and belt_mm - stop_mm > reach_mm / 2:
            self._unmeasured_stop_mm = None
            return True
        return all(belt_mm - looked_mm > reach_mm for looked_mm, _ in self._last.values())

    def too_great(self, camera: str, sightings: list[Sighting], belt_mm: float) -> bool:
        shortest_mm, steps = self._shortest_mm, self._steps[camera]
        fruit = [s for s in sightings if s.whole and s.length_mm >= FRUIT_SHARE * shortest_mm]
        before_mm, before = self._last.setdefault(camera, (belt_mm, fruit))
        if belt_mm - before_mm < shortest_mm / 4:
            return False
        self._last[camera] = belt_mm, fruit
        if not (slips_mm := self._slips_mm(before, fruit)):
            return False
        if before_mm <= (self._unmeasured_stop_mm or -1) < belt_mm:
            self._unmeasured_stop_mm = None
        steps.append((belt_mm, belt_mm - before_mm, fmean(slips_mm)))
        while belt_mm - steps[0][0] > REACH_LENGTHS * shortest_mm:
            steps.popleft()
        _, travel_mm, slip_mm = map(sum, zip(*steps, strict=True))
        enough_mm = ENOUGH_LENGTHS * shortest_mm
        if abs(slip_mm) > MAX_SLIP_SHARE * max(travel_mm, enough_mm):
            self.astray = True
            return True
        if travel_mm >= enough_mm and self._unmeasured_stop_mm is None:
            self.borne_out_to_mm, self.astray = belt_mm, False
        return False

    def _slips_mm(self, before: list[Sighting], now: list[Sighting]) -> list[float]:
        slips_mm = []
        for each in now if before else ():
            then = min(before, key=lambda other: abs(other.middle_mm - each.middle_mm))
            slip_mm = each.middle_mm - then.middle_mm
            alike = abs(each.length_mm / then.length_mm - 1) < SAME_LENGTH_SHARE
            if alike and abs(slip_mm) < self._shortest_mm:  # Or it has only now come into view.
                slips_mm.append(slip_mm)
        return slips_mm
