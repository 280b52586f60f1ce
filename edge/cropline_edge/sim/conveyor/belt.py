"""The true motion of the simulated belt, in seconds from its start."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby
from random import Random

RAMP_STEPS = 10
STOP_RAMP_S, SPEED_RAMP_S = 0.05, 0.3
LONGEST_STOP_S = 10.0


class Belt:
    """Stretches of constant speed; the last goes on for ever."""

    def __init__(self, speed_mm_s: float, start_mm_s2: float = math.inf) -> None:
        self._start_mm_s2 = start_mm_s2
        self.starts_s, self.starts_mm, self.speeds_mm_s = [0.0], [0.0], [speed_mm_s]

    def mm_at(self, at_s: float) -> float:
        n = max(bisect_right(self.starts_s, at_s) - 1, 0)
        return self.starts_mm[n] + self.speeds_mm_s[n] * max(at_s - self.starts_s[n], 0.0)

    def s_at(self, belt_mm: float) -> float:
        """Return when the belt first reaches a reading."""
        n = max(bisect_left(self.starts_mm, belt_mm) - 1, 0)
        return self.starts_s[n] + (belt_mm - self.starts_mm[n]) / self.speeds_mm_s[n]

    def contact_changes(self) -> Iterator[tuple[float, bool]]:
        """When a belt-running contact closes or opens: half-way through each ramp."""
        stretches = zip(self.starts_s, self.speeds_mm_s, strict=True)
        for running, run in groupby(stretches, lambda each: each[1] > self.speeds_mm_s[0] / 2.1):
            yield next(run)[0], running

    def as_timed(self) -> "Belt":
        """Return the motion that a station reckons from that contact and the set speed."""
        timed = Belt(self.speeds_mm_s[0])
        for at_s, running in self.contact_changes():
            timed._set(at_s, running * self.speeds_mm_s[0])
        return timed

    def _set(self, at_s: float, speed_mm_s: float) -> None:
        self.starts_mm.append(self.mm_at(at_s))
        self.starts_s.append(at_s)
        self.speeds_mm_s.append(speed_mm_s)

    def ramp(self, at_s: float, speed_mm_s: float, ramp_s: float) -> None:
        from_mm_s = self.speeds_mm_s[-1]
        for step in range(1, RAMP_STEPS + 1):
            share = step / RAMP_STEPS
            self._set(at_s, from_mm_s * (1 - share) + speed_mm_s * share)
            at_s += ramp_s / RAMP_STEPS

    def stop(self, at_s: float, for_s: float) -> None:
        speed_mm_s = self.speeds_mm_s[-1]
        self.ramp(at_s, 0.0, STOP_RAMP_S)
        self.ramp(
            at_s + STOP_RAMP_S + for_s, speed_mm_s, max(STOP_RAMP_S, speed_mm_s / self._start_mm_s2)
        )


def troubled_belt(
    belt: Belt, events_mm: list[float], rng: Random, *, stops: bool, changes: bool
) -> Belt:
    """Stop, or change speed, at each reading. The first of each kind is the worst."""
    speed_mm_s = belt.speeds_mm_s[0]
    kinds = ["stop"] * stops + ["change"] * changes
    for n, belt_mm in enumerate(events_mm if kinds else ()):
        at_s, first = max(belt.s_at(belt_mm), belt.starts_s[-1] + SPEED_RAMP_S), n < len(kinds)
        if kinds[n % len(kinds)] == "stop":
            belt.stop(at_s, LONGEST_STOP_S if first else rng.uniform(0.1, LONGEST_STOP_S))
        else:
            belt.ramp(at_s, speed_mm_s * (2.0 if first else rng.uniform(0.5, 2.0)), SPEED_RAMP_S)
    return belt
