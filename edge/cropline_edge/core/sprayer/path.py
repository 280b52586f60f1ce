"""Where the machine has been, and where a place on the ground will meet a nozzle."""

import cmath
from collections import deque
from typing import NamedTuple

KEPT_POSES = 3000
# Nearer the centre of a turn than this share of its radius, a nozzle hardly moves.
MIN_GROUND_RATE = 0.2


class Pose(NamedTuple):
    odometer_mm: float = 0.0
    place: complex = 0j
    heading: complex = 1 + 0j
    curvature: float = 0.0  # Radians a millimetre; positive to the left.

    def to_world(self, local: complex) -> complex:
        return self.place + local * self.heading

    def to_local(self, world: complex) -> complex:
        return (world - self.place) * self.heading.conjugate()

    def at(self, odometer_mm: float) -> "Pose":
        """Follow the present curve, forwards or back."""
        distance_mm = odometer_mm - self.odometer_mm
        half_turn = cmath.rect(1, self.curvature * distance_mm / 2)
        place = self.place + distance_mm * self.heading * half_turn
        return Pose(odometer_mm, place, self.heading * half_turn * half_turn, self.curvature)

    def ground_rate(self, y_mm: float) -> float:
        """How fast the ground passes at a distance to the left, against the odometer."""
        return max(1 - self.curvature * y_mm, MIN_GROUND_RATE)

    def crossing(self, world: complex, x_mm: float) -> tuple[float, float]:
        """Return the reading at which a place passes a line across the machine, and its y."""
        pose = self
        for _ in range(2):
            local = pose.to_local(world)
            pose = self.at(pose.odometer_mm + (local.real - x_mm) / self.ground_rate(local.imag))
        return pose.odometer_mm, pose.to_local(world).imag


class Path:
    def __init__(self) -> None:
        self.now = Pose()
        self._poses = deque([self.now], KEPT_POSES)

    def advance(self, odometer_mm: float, curvature: float) -> None:
        if odometer_mm != self.now.odometer_mm:
            self.now = self.now._replace(curvature=curvature).at(odometer_mm)
            self._poses.append(self.now)

    def at(self, odometer_mm: float) -> Pose:
        passed = (pose for pose in reversed(self._poses) if pose.odometer_mm <= odometer_mm)
        return next(passed, self._poses[0]).at(odometer_mm)
