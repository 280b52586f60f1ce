"""The edges that the plant's sensors give. The motion process loads this, so it uses no numpy."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cropline_edge.sim.conveyor.belt import Belt
from cropline_edge.sim.logged_gpio import MakeFake
from cropline_hardware.gpio import Edge, Gpio
from cropline_hardware.units import SECOND, Clock


@dataclass(frozen=True)
class Signals:
    belt: Belt
    encoder: tuple[int, int | None, float] | None  # Its pins, and millimetres a pulse.
    running_pin: int | None
    closed_pins: list[int]
    eye_edges_mm: dict[int, Sequence[float]]  # By pin: belt readings, blocked and clear in turn.

    def connect(self, make_fake: MakeFake, clock: Clock, start_ns: int) -> Gpio:
        return make_fake(self.edges(start_ns))

    def edges(self, start_ns: int) -> Iterator[Edge]:
        streams = [self._eye(pin, start_ns) for pin in self.eye_edges_mm]
        if self.encoder:
            streams.append(self._pulses(*self.encoder, start_ns))
        if self.running_pin is not None:
            streams.append(self._running(self.running_pin, start_ns))
        streams += (iter([Edge(start_ns, pin, True, 1)]) for pin in self.closed_pins)
        return heapq.merge(*streams)

    def _pulses(
        self, pin: int, pin_b: int | None, mm_per_pulse: float, start_ns: int
    ) -> Iterator[Edge]:
        def at_ns(pulses: float) -> int:
            return start_ns + round(self.belt.s_at(pulses * mm_per_pulse) * SECOND)

        for n in itertools.count(1):
            if pin_b is None:
                yield Edge(at_ns(n), pin, True, n)
                continue
            for quarter in range(4):
                channel = pin_b if quarter % 2 else pin
                yield Edge(at_ns(n + quarter / 4), channel, quarter < 2, 2 * n - 1 + quarter // 2)

    def _eye(self, pin: int, start_ns: int) -> Iterator[Edge]:
        for n, belt_mm in enumerate(self.eye_edges_mm[pin], 1):
            yield Edge(start_ns + round(self.belt.s_at(belt_mm) * SECOND), pin, n % 2 == 1, n)

    def _running(self, pin: int, start_ns: int) -> Iterator[Edge]:
        for n, (at_s, running) in enumerate(self.belt.contact_changes(), 1):
            yield Edge(start_ns + round(at_s * SECOND), pin, running, n)
