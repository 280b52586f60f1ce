"""The machine's true motion, and its encoder. The motion process loads this, so no numpy."""

import cmath
import heapq
import math
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from cropline_edge.sim.logged_gpio import MakeFake
from cropline_hardware.gpio import Edge, Gpio
from cropline_hardware.units import SECOND, Clock

STEP_S, STEP_MM = 0.01, 20.0
ACCELERATION_MM_S2 = 1000.0
SLOWEST_MM_S = 1e6 / 3600
TIGHTEST_TURN_MM = 8000.0
STEERING_MM = 3000.0  # The distance from straight ahead to the tightest turn.


class Drive:
    """Speed by time, and curvature by distance. A stop is (distance, seconds, speed)."""

    def __init__(
        self,
        length_mm: float,
        top_mm_s: float,
        rng: Random,
        stops: list[tuple[float, float, float]],
        steady: bool,
    ) -> None:
        self.travel_mm = array("d", [0.0] * 100)
        speed, wanted, until_s, stops = 0.0, top_mm_s, 0.0, list(stops)
        while (here_mm := self.travel_mm[-1]) < length_mm:
            now_s = len(self.travel_mm) * STEP_S
            if stops and here_mm >= stops[0][0]:
                _, for_s, wanted = stops.pop(0)
                until_s = now_s + for_s + speed / ACCELERATION_MM_S2
            elif now_s >= until_s:
                low = top_mm_s if steady else min(SLOWEST_MM_S, top_mm_s)
                wanted = rng.choice([low, top_mm_s, rng.uniform(low, top_mm_s)])
                until_s = now_s + abs(wanted - speed) / ACCELERATION_MM_S2 + rng.uniform(1, 4)
            most = ACCELERATION_MM_S2 * STEP_S
            speed += min(max(wanted - speed, -most), most)
            self.travel_mm.append(here_mm + speed * STEP_S)
        self.end_s = (len(self.travel_mm) - 1) * STEP_S
        self._poses, self._curvatures = [(0j, 0.0)], [0.0]
        wanted, until_mm = 0.0, 5000.0
        while (here_mm := len(self._poses) * STEP_MM) < length_mm + 10_000:
            if here_mm >= until_mm and not steady:
                wanted = rng.choice([0, rng.uniform(-1, 1)]) / TIGHTEST_TURN_MM
                until_mm = here_mm + rng.uniform(4000, 10_000)
            most, curvature = STEP_MM / STEERING_MM / TIGHTEST_TURN_MM, self._curvatures[-1]
            self._curvatures.append(curvature + min(max(wanted - curvature, -most), most))
            self._poses.append(self._along(len(self._poses) - 1, STEP_MM))

    def mm_at(self, at_s: float) -> float:
        steps = min(max(at_s, 0.0), self.end_s - 1e-9) / STEP_S
        before, after = self.travel_mm[int(steps)], self.travel_mm[int(steps) + 1]
        return before + (after - before) * (steps % 1)

    def speed_at(self, at_s: float) -> float:
        return (self.mm_at(at_s + STEP_S / 2) - self.mm_at(at_s - STEP_S / 2)) / STEP_S

    def curvature_at(self, travel_mm: float) -> float:
        return self._curvatures[max(int(travel_mm / STEP_MM), 0)]

    def pose_at(self, travel_mm: float) -> tuple[complex, float]:
        """Return the place, east and north, and the heading in radians."""
        step = max(int(travel_mm / STEP_MM), 0)
        return self._along(step, travel_mm - step * STEP_MM)

    def on_machine(self, place: complex, travel_mm: float) -> complex:
        origin, heading = self.pose_at(travel_mm)
        return (place - origin) * cmath.exp(-1j * heading)

    def _along(self, step: int, distance_mm: float) -> tuple[complex, float]:
        (place, heading), turn = self._poses[step], self._curvatures[step] * distance_mm
        return place + cmath.rect(distance_mm, heading + turn / 2), heading + turn


@dataclass(frozen=True)
class FieldWires:
    travel_mm: "array[float]"
    encoder: tuple[int, int, float] | None
    closed_pins: list[int]

    def connect(self, make_fake: MakeFake, clock: Clock, start_ns: int) -> Gpio:
        switches = [Edge(start_ns, pin, True, 1) for pin in self.closed_pins]
        return make_fake(
            heapq.merge(switches, self._quarters(*self.encoder, start_ns) if self.encoder else ())
        )

    def _quarters(
        self, pin_a: int, pin_b: int, mm_per_pulse: float, start_ns: int
    ) -> Iterator[Edge]:
        counts = {pin_a: 0, pin_b: 0}
        # Quarter 4n is where A rises, going forwards.
        quarters = (0.5 + 4 * mm / mm_per_pulse for mm in self.travel_mm)
        before = next(quarters)
        for step, after in enumerate(quarters):
            low, high = sorted((math.floor(before), math.floor(after)))
            for line in range(low + 1, high + 1)[:: 1 if after > before else -1]:
                if line < 4:
                    continue
                at_s = (step + (line - before) / (after - before)) * STEP_S
                pin = pin_b if line % 2 else pin_a
                counts[pin] += 1
                yield Edge(
                    start_ns + round(at_s * SECOND),
                    pin,
                    (line % 4 < 2) == (after > before),
                    counts[pin],
                )
            before = after
