"""The stand's rotor, switches and operator, as they answer the station's outputs.

The motion process runs one copy for the inputs, so it uses no numpy. The cameras follow another.
"""

import cmath
import heapq
import math
from collections import Counter
from dataclasses import dataclass

from cropline_hardware.gpio import Edge
from cropline_hardware.gpio.fake import Transition
from cropline_hardware.units import MS

FLAG_DEG = 15.0
FIRST_ANGLE_DEG = 130.0
SLIP_DEG = 20.0
PRESS_NS, PRESS_AGAIN_NS = 120 * MS, 1000 * MS
# After a cycle: open the guard, take the fruit, place the next, close the guard, press.
OPEN_NS, TAKE_NS, PLACE_NS, CLOSE_NS, START_NS = (ms * MS for ms in (50, 100, 400, 450, 500))
REACH_IN_NS = 300 * MS


@dataclass(frozen=True)
class Build:
    """The stand's pins, and what is in store for its fruit."""

    steps_per_turn: float
    step: int | None
    motor_enable: int | None
    coils: tuple[int, ...]
    home_switch: int | None
    guard: int | None
    enable_switch: int | None
    start: int
    presence: bool
    busy: int
    ejectors: tuple[int, ...]
    fruit: int
    slipping_fruit: frozenset[int] = frozenset()
    interrupted_fruit: frozenset[int] = frozenset()


@dataclass(slots=True)
class Visit:
    """One fruit's time on the stand."""

    placed_at_ns: int
    taken_at_ns: int | None = None
    fired_pins: tuple[int, ...] = ()
    fired_at_ns: int | None = None
    last_step_ns: int = 0


class Mechanics:
    def __init__(self, pins: Build) -> None:
        self.visits: list[Visit] = []
        self.steps = 0
        self.stepped_at_ns = -(10**12)
        self.steps_with_guard_open = 0
        self._pins = pins
        self._levels: Counter[int] = Counter()
        self._seqnos: Counter[int] = Counter()
        self._due: list[tuple[int, int, bool]] = []
        self._press_at_ns: int | None = None
        self._guard_open_ns = (0, 0)
        self._phase = self._slipping_steps = 0
        self._at_home = False
        self._schedule(0, pins.enable_switch, True)
        self._load(0)

    @property
    def angle_deg(self) -> float:
        return FIRST_ANGLE_DEG + self.steps * 360 / self._pins.steps_per_turn

    def feed(self, transition: Transition) -> None:
        at_ns, pin, active = transition
        pins, visit = self._pins, self.visits[-1]
        self._levels[pin] = active
        if active and pin in (pins.step, *pins.coils):
            from_ns, to_ns = self._guard_open_ns
            self.steps_with_guard_open += from_ns + MS < at_ns < to_ns
        if pin == pins.busy and active:
            self._begin(at_ns)
        elif pin == pins.busy and visit.taken_at_ns is None:
            visit.taken_at_ns = at_ns + TAKE_NS
            self._load(at_ns)
        elif pin in pins.ejectors and active:
            visit.fired_pins += (pin,)
            visit.fired_at_ns = at_ns
        elif (
            pin == pins.step
            and active
            and (pins.motor_enable is None or self._levels[pins.motor_enable])
        ):
            self._step(1, at_ns)
        elif pin in pins.coils:
            # The rotor lines up with the field of the coils that are on.
            pull = sum(1j**n for n, coil in enumerate(pins.coils) if self._levels[coil])
            phase = round(cmath.phase(pull) / (math.pi / 4)) if pull else self._phase
            if steps := (phase - self._phase + 4) % 8 - 4:
                self._step(steps, at_ns)
            self._phase = phase

    def edges(self, now_ns: int) -> list[Edge]:
        # The operator presses again, until the stand takes notice.
        while self._press_at_ns is not None and self._press_at_ns <= now_ns:
            self._schedule(self._press_at_ns, self._pins.start, True)
            self._schedule(self._press_at_ns + PRESS_NS, self._pins.start, False)
            self._press_at_ns += PRESS_AGAIN_NS
        edges = []
        while self._due and self._due[0][0] <= now_ns:
            at_ns, pin, active = heapq.heappop(self._due)
            self._seqnos[pin] += 1
            edges.append(Edge(at_ns, pin, active, self._seqnos[pin]))
        return edges

    def _begin(self, at_ns: int) -> None:
        self._press_at_ns = None
        number, pins = len(self.visits) - 1, self._pins
        if number in pins.slipping_fruit:
            self._slipping_steps = round(SLIP_DEG / 360 * pins.steps_per_turn)
        if number in pins.interrupted_fruit:
            self._open_guard(at_ns + REACH_IN_NS, at_ns + REACH_IN_NS + 30 * MS)

    def _load(self, at_ns: int) -> None:
        pins = self._pins
        self._open_guard(at_ns + OPEN_NS, at_ns + CLOSE_NS)
        if pins.presence:
            self._schedule(at_ns + TAKE_NS, pins.start, False)
        if len(self.visits) < pins.fruit:
            self.visits.append(Visit(at_ns + PLACE_NS))
            if pins.presence:
                self._schedule(at_ns + PLACE_NS, pins.start, True)
            else:
                self._press_at_ns = at_ns + START_NS

    def _open_guard(self, from_ns: int, to_ns: int) -> None:
        if self._pins.guard is not None:
            self._guard_open_ns = from_ns, to_ns
            self._schedule(from_ns, self._pins.guard, False)
            self._schedule(to_ns, self._pins.guard, True)

    def _step(self, steps: int, at_ns: int) -> None:
        if self._slipping_steps:
            self._slipping_steps -= 1
            return
        self.steps += steps
        self.stepped_at_ns = self.visits[-1].last_step_ns = at_ns
        if (at_home := self.angle_deg % 360 < FLAG_DEG) != self._at_home:
            self._at_home = at_home
            self._schedule(at_ns, self._pins.home_switch, at_home)

    def _schedule(self, at_ns: int, pin: int | None, active: bool) -> None:
        if pin is not None:
            heapq.heappush(self._due, (at_ns, pin, active))
