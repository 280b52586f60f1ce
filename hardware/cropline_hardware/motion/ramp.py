"""When each step of a move is due, at constant acceleration up to a top speed."""

import math
from collections.abc import Iterator

from cropline_hardware.units import SECOND


def move_s(distance: float, speed: float, acceleration: float) -> float:
    """The time from rest to rest. Any unit of distance will do."""
    peak = min(speed, math.sqrt(distance * acceleration))
    return distance / peak + peak / acceleration if distance else 0.0


def step_delays_ns(steps: int, speed: float, acceleration: float) -> Iterator[int]:
    """Yield the wait before each step. Speeds are in steps.

    A step falls where the ideal motion is half-way through it.
    """
    total_s = move_s(steps, speed, acceleration)
    ramp_steps = speed * speed / (2 * acceleration)
    previous_ns = 0
    for step in range(steps):
        from_end = min(step + 0.5, steps - step - 0.5)
        ramping_s = math.sqrt(2 * min(from_end, ramp_steps) / acceleration)
        from_end_s = ramping_s + max(from_end - ramp_steps, 0) / speed
        due_ns = round(SECOND * (from_end_s if 2 * step < steps else total_s - from_end_s))
        yield due_ns - previous_ns
        previous_ns = due_ns
