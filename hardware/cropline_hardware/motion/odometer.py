"""How far the belt has run, and how fast it runs now."""

from collections import deque
from typing import Protocol

from cropline_hardware.gpio import Edge, Gpio
from cropline_hardware.motion.setup import Encoder, SetSpeed
from cropline_hardware.units import MS, SECOND

SPEED_WINDOW_NS = 10 * MS
# The belt stands once three pulses are overdue, but never sooner or later than these.
MIN_SILENCE_NS = 10 * MS
MAX_SILENCE_NS = 500 * MS


class Odometer(Protocol):
    pin: int | None

    def add(self, edge: Edge) -> None: ...

    def belt_mm(self, at_ns: int) -> float: ...

    def speed_mm_s(self, at_ns: int) -> float: ...


class EncoderOdometer:
    def __init__(self, encoder: Encoder) -> None:
        self.pin: int | None = encoder.pin.number
        self._mm_per_pulse = encoder.mm_per_pulse
        self._window: deque[Edge] = deque()
        self._last = Edge(0, encoder.pin.number, True, 0)
        self._pulses_per_ns = 0.0

    def add(self, edge: Edge) -> None:
        window = self._window
        if edge.at_ns - self._last.at_ns > MAX_SILENCE_NS:
            window.clear()
        window.append(edge)
        while len(window) > 2 and edge.at_ns - window[1].at_ns >= SPEED_WINDOW_NS:
            window.popleft()
        # Counting by sequence number keeps the edges that the kernel's buffer dropped.
        span_ns = edge.at_ns - window[0].at_ns
        self._pulses_per_ns = (edge.seqno - window[0].seqno) / span_ns if span_ns else 0.0
        self._last = edge

    def belt_mm(self, at_ns: int) -> float:
        return (self._last.seqno + min(self._pulses_due(at_ns), 1.0)) * self._mm_per_pulse

    def speed_mm_s(self, at_ns: int) -> float:
        silence_ns = at_ns - self._last.at_ns
        overdue = self._pulses_due(at_ns) > 3 and silence_ns > MIN_SILENCE_NS
        if overdue or silence_ns > MAX_SILENCE_NS:
            return 0.0
        return self._pulses_per_ns * self._mm_per_pulse * SECOND

    def _pulses_due(self, at_ns: int) -> float:
        return max(at_ns - self._last.at_ns, 0) * self._pulses_per_ns


class TimedOdometer:
    """A set speed, for as long as the belt-running input is active."""

    def __init__(self, belt: SetSpeed, running: bool, now_ns: int) -> None:
        self.pin = belt.running.number if belt.running else None
        self._set_mm_s = belt.speed_mm_s
        self._running = running
        self._changed_at_ns = now_ns
        self._changed_at_mm = 0.0

    def add(self, edge: Edge) -> None:
        self._changed_at_mm = self.belt_mm(edge.at_ns)
        self._changed_at_ns = edge.at_ns
        self._running = edge.active

    def belt_mm(self, at_ns: int) -> float:
        run_s = max(at_ns - self._changed_at_ns, 0) / SECOND
        return self._changed_at_mm + self.speed_mm_s(at_ns) * run_s

    def speed_mm_s(self, at_ns: int) -> float:
        return self._set_mm_s if self._running else 0.0


def odometer_for(belt: Encoder | SetSpeed, gpio: Gpio, now_ns: int) -> Odometer:
    if isinstance(belt, Encoder):
        return EncoderOdometer(belt)
    return TimedOdometer(belt, belt.running is None or gpio.read(belt.running.number), now_ns)
