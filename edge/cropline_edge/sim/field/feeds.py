"""A simulated GPS receiver and robot."""

import math
from collections.abc import Callable
from functools import reduce
from operator import xor
from random import Random

from cropline_edge.sim.field.drive import Drive
from cropline_hardware.speed_feed import Fix, read_sentence
from cropline_hardware.units import SECOND, Clock

START_DEG = 5.0, 52.0
EARTH_RADIUS_MM = 6.378e9
GPS_EVERY_S, GPS_NOISE_MM_S = 0.1, 30.0
ROBOT_EVERY_S = 0.05
Outage = tuple[float, float]


class SimulatedFeed:
    """Each fix tells of the moment `delay_s` before it arrives."""

    def __init__(
        self,
        make_fix: Callable[[float, int], Fix | None],
        every_s: float,
        delay_s: float,
        outages: list[Outage],
        clock: Clock,
        start_ns: int,
    ) -> None:
        self._make_fix, self._every_s, self._delay_s, self._outages = (
            make_fix,
            every_s,
            delay_s,
            outages,
        )
        self._clock, self._start_ns, self._count = clock, start_ns, 0

    def take(self) -> list[Fix]:
        fixes = []
        while (
            at_ns := self._start_ns + round(self._count * self._every_s * SECOND)
        ) <= self._clock():
            at_s = self._count * self._every_s
            self._count += 1
            if not any(start_s <= at_s < end_s for start_s, end_s in self._outages):
                fixes.append(self._make_fix(at_s - self._delay_s, at_ns))
        return list(filter(None, fixes))


def robot_fix(drive: Drive, at_s: float, arrived_at_ns: int) -> Fix:
    speed_mm_s = drive.speed_at(at_s)
    return Fix(arrived_at_ns, speed_mm_s, speed_mm_s * drive.curvature_at(drive.mm_at(at_s)))


def gps_fix(drive: Drive, rng: Random, at_s: float, arrived_at_ns: int) -> Fix | None:
    (place, heading), speed_mm_s = drive.pose_at(drive.mm_at(at_s)), drive.speed_at(at_s)
    latitude = START_DEG[1] + math.degrees(place.imag / EARTH_RADIUS_MM)
    longitude = START_DEG[0] + math.degrees(place.real / EARTH_RADIUS_MM) / math.cos(
        math.radians(latitude)
    )
    knots = abs(speed_mm_s + rng.gauss(0, GPS_NOISE_MM_S)) * 3600 / 1_852_000
    course_deg = (90 - math.degrees(heading) + 180 * (speed_mm_s < 0)) % 360
    body = (
        f"GNRMC,120000.00,A,{int(latitude):02d}{latitude % 1 * 60:010.7f},N,"
        f"{int(longitude):03d}{longitude % 1 * 60:010.7f},E,{knots:.3f},{course_deg:.2f},010127,,,A"
    )
    return read_sentence(f"${body}*{reduce(xor, body.encode()):02X}\r\n".encode(), arrived_at_ns)
