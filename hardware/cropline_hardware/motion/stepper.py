"""Turns the stand. It only ever turns forwards, so slack in the gears can't shift it.

Targets are absolute angles, rounded to steps afresh each time, so that rounding never adds up.
"""

import itertools
import math
from collections.abc import Callable, Iterator

from cropline_hardware.gpio import Edge, Gpio
from cropline_hardware.motion.messages import Stopped, Turn, TurnResult
from cropline_hardware.motion.ramp import step_delays_ns
from cropline_hardware.motion.setup import StepperSetup
from cropline_hardware.motion.step_drivers import driver_for
from cropline_hardware.units import MS, SECOND

WAKE_NS = 2 * MS  # A DRV8825 needs 1.7 ms after its enable.
STEP_HIGH_NS = 50_000
# The motor holds the fruit between views, and is let go before it warms up.
RELEASE_AFTER_NS = 3 * SECOND
# Home is this far past the switch's edge, and an edge this far from its place means lost steps.
TOLERANCE_DEG = 3.0
MAX_NUDGE_DEG = 15.0
SEARCH_TURNS = 1.25


class Stepper:
    def __init__(self, setup: StepperSetup, gpio: Gpio, report: Callable[[Stopped], None]) -> None:
        self._setup, self._report = setup, report
        self._driver = driver_for(setup, gpio)
        self._steps_per_deg = setup.steps_per_turn / 360
        self._tolerance_steps = max(round(TOLERANCE_DEG * self._steps_per_deg), 2)
        self._position_steps = self._nudge_steps = self._delay_ns = 0
        self._target_deg = 0.0
        self._homed = self._slipped = self._going_home = self._searching = False
        self._at_switch = bool(setup.home_switch and gpio.read(setup.home_switch.number))
        self._steps_off_switch = 0
        self._delays_ns: Iterator[int] = iter(())
        self._step_at_ns: int | None = None  # None between moves.
        self._end_step_at_ns: int | None = None
        self._release_at_ns: int | None = None  # None while the motor is off.

    def turn(self, turn: Turn, now_ns: int) -> None:
        if self._release_at_ns is None:
            self._driver.energise(True)
            # A free shaft gets nudged as fruit are placed. On its switch, it is near enough.
            self._homed &= self._at_switch
            self._nudge_steps = round(MAX_NUDGE_DEG * self._steps_per_deg)
            now_ns += WAKE_NS
        start_ns = max(turn.not_before_ns, now_ns)
        self._release_at_ns = start_ns + RELEASE_AFTER_NS
        self._going_home = turn.by_deg is None
        if self._going_home and not self._homed:
            self._search()
        else:
            home_deg = -self._target_deg % 360
            self._target_deg += home_deg if turn.by_deg is None else turn.by_deg
            steps = round(self._target_deg * self._steps_per_deg) - self._position_steps
            self._delays_ns = self._ramp(max(steps, 0), self._setup.speed_deg_s)
        self._schedule(start_ns, start_ns)

    def take_edge(self, edge: Edge) -> bool:
        """Return whether the edge was from the home switch."""
        if not self._setup.home_switch or edge.pin != self._setup.home_switch.number:
            return False
        # Bounce, at either end of the flag, comes before the switch has been clear for long.
        if edge.active and self._steps_off_switch >= 2 * self._tolerance_steps:
            self._pass_home()
        self._at_switch, self._steps_off_switch = edge.active, 0
        return True

    def advance(self, now_ns: int, armed: bool) -> int | None:
        """Step if it is time, and return when to call again."""
        if self._end_step_at_ns is not None and now_ns >= self._end_step_at_ns:
            self._driver.end_step()
            self._end_step_at_ns = None
            if self._step_at_ns is not None:
                # After a late wake-up the move goes on from there: a burst would stall the motor.
                self._step_at_ns = max(self._step_at_ns, now_ns + self._delay_ns * 3 // 4)
        elif not armed and self._step_at_ns is not None:
            self._homed = False  # It stops dead, so the rotor may run on.
            self._finish("halted", now_ns)
        elif self._step_at_ns is not None and now_ns >= self._step_at_ns:
            self._driver.step()
            self._position_steps += 1
            self._steps_off_switch += not self._at_switch
            self._end_step_at_ns, self._release_at_ns = (
                now_ns + STEP_HIGH_NS,
                now_ns + RELEASE_AFTER_NS,
            )
            self._schedule(self._step_at_ns, now_ns)
        if self._release_at_ns is not None and (not armed or now_ns >= self._release_at_ns):
            self._driver.energise(False)
            self._release_at_ns = None
        return self._end_step_at_ns or self._step_at_ns

    def _ramp(self, steps: int, speed_deg_s: float) -> Iterator[int]:
        per_deg = self._steps_per_deg
        return step_delays_ns(
            steps, speed_deg_s * per_deg, self._setup.acceleration_deg_s2 * per_deg
        )

    def _schedule(self, last_due_ns: int, now_ns: int) -> None:
        delay_ns = next(self._delays_ns, None)
        if delay_ns is not None:
            self._step_at_ns, self._delay_ns = last_due_ns + delay_ns, delay_ns
        elif not self._going_home:
            self._finish("ok", now_ns)
        elif self._searching:
            found: TurnResult = "lost-steps" if self._slipped else "ok"
            self._finish(found if self._homed else "no-home", now_ns)
        elif self._slipped or abs(self._target_deg) > TOLERANCE_DEG:
            self._slipped = True
            self._search()
            self._schedule(now_ns, now_ns)
        else:
            self._target_deg = 0.0
            self._finish("ok", now_ns)

    def _search(self) -> None:
        self._homed, self._searching = False, True
        # Slow enough to stop within the tolerance.
        creep_deg_s = math.sqrt(2 * self._setup.acceleration_deg_s2 * TOLERANCE_DEG)
        steps = round(SEARCH_TURNS * self._setup.steps_per_turn)
        self._delays_ns = self._ramp(steps, min(creep_deg_s, self._setup.speed_deg_s))

    def _pass_home(self) -> None:
        if self._searching and not self._homed:
            self._homed, self._target_deg = True, 0.0
            self._delays_ns = itertools.islice(self._delays_ns, self._tolerance_steps - 1)
        else:
            expected_steps = self._setup.steps_per_turn - self._tolerance_steps
            early_steps = expected_steps - self._position_steps
            most_steps = self._tolerance_steps + self._nudge_steps
            self._slipped |= not -self._tolerance_steps <= early_steps <= most_steps
            self._target_deg -= 360
        self._position_steps, self._nudge_steps = -self._tolerance_steps, 0

    def _finish(self, result: TurnResult, at_ns: int) -> None:
        self._slipped &= result == "ok" and not self._going_home
        self._step_at_ns, self._searching = None, False
        self._report(Stopped(at_ns, result))
