"""When something really comes out of a valve."""

from collections.abc import Iterator
from random import Random

from cropline_edge.config.conveyor import BeltEjector
from cropline_edge.config.sprayer import Nozzle
from cropline_hardware.gpio.fake import Transition
from cropline_hardware.units import SECOND

LAG_JITTER = 0.05


def flowing_s(
    seed: int, valve: BeltEjector | Nozzle, transitions: list[Transition]
) -> Iterator[tuple[float, float]]:
    rng = Random(f"lag {seed} {valve.pin}")
    times_s = []
    for transition in filter(lambda each: each.pin == valve.pin, transitions):
        lag_ms = valve.open_lag_ms if transition.active else valve.close_lag_ms
        times_s.append(
            transition.at_ns / SECOND + lag_ms / 1000 * rng.uniform(1 - LAG_JITTER, 1 + LAG_JITTER)
        )
    return (span for span in zip(times_s[::2], times_s[1::2], strict=True) if span[1] >= span[0])
