"""How far the belt has run, and how fast it runs now."""

import math
from collections import deque
from typing import Protocol

from cropline_hardware.gpio import Edge, Gpio
from cropline_hardware.motion.messages import Speed
from cropline_hardware.motion.setup import Encoder, FedSpeed, SetSpeed
from cropline_hardware.units import MS, SECOND

SPEED_WINDOW_NS = 10 * MS
# The belt stands once three pulses are overdue, but never sooner or later than these.
MIN_SILENCE_NS = 10 * MS
MAX_SILENCE_NS = 500 * MS
# The first pulse after a stop gives no speed, but a waiting jet can't spare the time for a second.
STARTING_MM_S = 50
# A contact does not change just as the belt does. The error lasts until the belt has sped up.
CONTACT_ERROR_S, SPEEDING_UP_NS = 0.01, 250 * MS
TREND_FIXES, MIN_TREND_S = 3, 0.1


class Odometer(Protocol):
    pins: tuple[int, ...]

    def add(self, edge: Edge) -> None: ...

    def belt_mm(self, at_ns: int) -> float: ...

    def bounds_mm(self, at_ns: int) -> tuple[float, float]:
        """Return the least and the most that the belt may have run."""

    def speed_mm_s(self, at_ns: int) -> float:
        """Return 0 for a belt that stands or runs backwards."""


class EncoderOdometer:
    def __init__(self, encoder: Encoder) -> None:
        self.pins: tuple[int, ...] = (encoder.pin.number,)
        self._mm_per_pulse = encoder.mm_per_pulse
        self._window: deque[tuple[int, int]] = deque()
        self._count = self._furthest_count = self._counted_at_ns = 0
        self._pulses_per_ns = 0.0

    def add(self, edge: Edge) -> None:
        # Counting by sequence number keeps the edges that the kernel's buffer dropped.
        self._set_count(edge.seqno, edge.at_ns)

    def belt_mm(self, at_ns: int) -> float:
        return (self._count + min(self._pulses_due(at_ns), 1.0)) * self._mm_per_pulse

    def bounds_mm(self, at_ns: int) -> tuple[float, float]:
        # A belt that is speeding up runs faster than its last pulses say, but not twice as fast.
        further = min(2 * self._pulses_due(at_ns), 1.0) if len(self._window) > 1 else 1.0
        return self._count * self._mm_per_pulse, (self._count + further) * self._mm_per_pulse

    def speed_mm_s(self, at_ns: int) -> float:
        silence_ns = at_ns - self._counted_at_ns
        overdue = self._pulses_due(at_ns) > 3 and silence_ns > MIN_SILENCE_NS
        if overdue or silence_ns > MAX_SILENCE_NS:
            return 0.0
        return self._pulses_per_ns * self._mm_per_pulse * SECOND

    def _set_count(self, count: int, at_ns: int) -> None:
        window = self._window
        stood = len(window) > 1 and not self.speed_mm_s(at_ns)
        if stood or at_ns - self._counted_at_ns > MAX_SILENCE_NS or count < self._count:
            window.clear()
        if count >= self._count:  # A wheel that rocks on one edge must not seem to run.
            window.append((at_ns, count))
        while len(window) > 2 and at_ns - window[1][0] >= SPEED_WINDOW_NS:
            window.popleft()
        span_ns = at_ns - window[0][0] if window else 0
        starting = STARTING_MM_S / SECOND / self._mm_per_pulse * (count > self._furthest_count)
        self._pulses_per_ns = (count - window[0][1]) / span_ns if span_ns else starting
        self._furthest_count = max(self._furthest_count, count)
        self._count, self._counted_at_ns = count, at_ns

    def _pulses_due(self, at_ns: int) -> float:
        return max(at_ns - self._counted_at_ns, 0) * self._pulses_per_ns


class QuadratureOdometer(EncoderOdometer):
    """Counts one edge of each cycle: that of A while B is low, which rises going forwards."""

    def __init__(self, encoder: Encoder, pin_b: int, b_active: bool) -> None:
        super().__init__(encoder)
        self.pins = (encoder.pin.number, pin_b)
        self._b_active = b_active
        self._a_seqno = 0
        self._direction = 1

    def add(self, edge: Edge) -> None:
        if edge.pin == self.pins[1]:
            self._b_active = edge.active
            return
        lost, self._a_seqno = edge.seqno - self._a_seqno - 1, edge.seqno
        if lost:  # Edges are lost only at speed, so the direction has held. B's level is unknown.
            counted = edge.active == (self._direction > 0)
            cycles = math.ceil((lost + 1) / 2) if counted else (lost + 1) // 2
            self._set_count(self._count + self._direction * cycles, edge.at_ns)
        elif not self._b_active:
            self._direction = 1 if edge.active else -1
            self._set_count(self._count + self._direction, edge.at_ns)


class TimedOdometer:
    """A set speed, for as long as the belt-running input is active."""

    def __init__(self, belt: SetSpeed, running: bool, now_ns: int) -> None:
        self.pins: tuple[int, ...] = (belt.running.number,) if belt.running else ()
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

    def bounds_mm(self, at_ns: int) -> tuple[float, float]:
        steady = self._running and at_ns - self._changed_at_ns > SPEEDING_UP_NS
        error_mm = 0.0 if steady else self._set_mm_s * CONTACT_ERROR_S
        return self.belt_mm(at_ns) - error_mm, self.belt_mm(at_ns) + error_mm

    def speed_mm_s(self, at_ns: int) -> float:
        return self._set_mm_s if self._running else 0.0


class FedOdometer:
    """Sums the speeds that it is told. Each comes late, so the latest trend carries it on."""

    pins: tuple[int, ...] = ()

    def __init__(self, belt: FedSpeed) -> None:
        self._stale_after_ns = belt.stale_after_ns
        self._recent: deque[Speed] = deque(maxlen=TREND_FIXES)
        self._told_at_ns = self._summed_at_ns = 0
        self._belt_mm = self._trend_mm_s2 = 0.0

    def add(self, edge: Edge) -> None:
        """It has no pins."""

    def tell(self, speed: Speed, now_ns: int) -> None:
        if self.stale(now_ns):
            self._recent.clear()
        self._recent.append(speed)
        first = self._recent[0]
        span_s = max((speed.at_ns - first.at_ns) / SECOND, MIN_TREND_S)
        self._told_at_ns, self._trend_mm_s2 = now_ns, (speed.speed_mm_s - first.speed_mm_s) / span_s

    def stale(self, now_ns: int) -> bool:
        return not self._recent or now_ns - self._told_at_ns > self._stale_after_ns

    def belt_mm(self, at_ns: int) -> float:
        if at_ns > self._summed_at_ns:
            self._belt_mm += self._velocity_mm_s(at_ns) * (at_ns - self._summed_at_ns) / SECOND
            self._summed_at_ns = at_ns
        return self._belt_mm

    def bounds_mm(self, at_ns: int) -> tuple[float, float]:
        return self.belt_mm(at_ns), self.belt_mm(at_ns)

    def speed_mm_s(self, at_ns: int) -> float:
        sure = bool(self._recent) and self._recent[-1].sure
        return max(self._velocity_mm_s(at_ns), 0.0) * sure

    def _velocity_mm_s(self, at_ns: int) -> float:
        if self.stale(at_ns):
            return 0.0
        last = self._recent[-1]
        velocity = last.speed_mm_s + self._trend_mm_s2 * (at_ns - last.at_ns) / SECOND
        return velocity if velocity * last.speed_mm_s > 0 else 0.0  # Braking ends at rest.


def odometer_for(belt: Encoder | SetSpeed | FedSpeed, gpio: Gpio, now_ns: int) -> Odometer:
    if isinstance(belt, FedSpeed):
        return FedOdometer(belt)
    if isinstance(belt, SetSpeed):
        return TimedOdometer(belt, belt.running is None or gpio.read(belt.running.number), now_ns)
    if belt.pin_b:
        return QuadratureOdometer(belt, belt.pin_b.number, gpio.read(belt.pin_b.number))
    return EncoderOdometer(belt)
