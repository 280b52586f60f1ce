"""When something really comes out of a valve."""

from collections.abc import Iterable, Iterator
from random import Random
from typing import Generic, TypeVar

from cropline_edge.config.conveyor import BeltEjector
from cropline_edge.config.sprayer import Nozzle
from cropline_hardware.gpio.fake import Transition
from cropline_hardware.units import SECOND

LAG_JITTER = 0.05

Valve = TypeVar("Valve", BeltEjector, Nozzle)


class Flows(Generic[Valve]):
    def __init__(self, seed: int, valves: Iterable[Valve]) -> None:
        self._valves: dict[int, Valve] = {valve.pin: valve for valve in valves}
        self._rngs = {pin: Random(f"lag {seed} {pin}") for pin in self._valves}
        self._since_s: dict[int, float] = {}

    def ended_by(self, transitions: list[Transition]) -> Iterator[tuple[Valve, float, float]]:
        """Take the newest transitions. Yield each flow that they end, from and to in seconds."""
        for at_ns, pin, active in (each for each in transitions if each.pin in self._valves):
            valve, jitter = self._valves[pin], self._rngs[pin].uniform(-LAG_JITTER, LAG_JITTER)
            lag_ms = valve.open_lag_ms if active else valve.close_lag_ms
            at_s = at_ns / SECOND + lag_ms / 1000 * (1 + jitter)
            if active:
                self._since_s[pin] = at_s
            elif at_s >= self._since_s[pin]:
                yield valve, self._since_s[pin], at_s
