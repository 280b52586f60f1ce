"""The edges that the plant's sensors give. The motion process loads this, so it uses no numpy."""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from cropline_edge.sim.belt import Belt
from cropline_hardware.gpio import Edge
from cropline_hardware.units import SECOND


@dataclass(frozen=True)
class Signals:
    belt: Belt
    encoder: tuple[int, float] | None  # Its pin, and millimetres a pulse.
    running_pin: int | None
    switch_pin: int | None
    eye_edges_mm: dict[int, list[float]]  # By pin: belt readings, blocked and clear in turn.

    def edges(self, start_ns: int) -> Iterator[Edge]:
        streams = [self._eye(pin, start_ns) for pin in self.eye_edges_mm]
        if self.encoder:
            streams.append(self._pulses(*self.encoder, start_ns))
        if self.running_pin is not None:
            streams.append(self._running(self.running_pin, start_ns))
        if self.switch_pin is not None:
            streams.append(iter([Edge(start_ns, self.switch_pin, True, 1)]))
        return heapq.merge(*streams)

    def _pulses(self, pin: int, mm_per_pulse: float, start_ns: int) -> Iterator[Edge]:
        for n in itertools.count(1):
            yield Edge(start_ns + round(self.belt.s_at(n * mm_per_pulse) * SECOND), pin, True, n)

    def _eye(self, pin: int, start_ns: int) -> Iterator[Edge]:
        for n, belt_mm in enumerate(self.eye_edges_mm[pin], 1):
            yield Edge(start_ns + round(self.belt.s_at(belt_mm) * SECOND), pin, n % 2 == 1, n)

    def _running(self, pin: int, start_ns: int) -> Iterator[Edge]:
        # The contact changes over half-way through a ramp.
        stretches = zip(self.belt.starts_s, self.belt.speeds_mm_s, strict=True)
        runs = itertools.groupby(stretches, lambda each: each[1] > self.belt.speeds_mm_s[0] / 2.1)
        for n, (running, run) in enumerate(runs, 1):
            yield Edge(start_ns + round(next(run)[0] * SECOND), pin, running, n)
