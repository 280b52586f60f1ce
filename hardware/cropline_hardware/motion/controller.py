"""Turns routes, given in belt positions, into valve times as late as possible.

The clock and the GPIO lines are passed in, so the simulator runs this same code on virtual time.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cropline_hardware.gpio import Gpio
from cropline_hardware.motion.interlock import Interlock
from cropline_hardware.motion.messages import (
    Command,
    Event,
    EyeEdge,
    Failure,
    Heartbeat,
    Outcome,
    Pulse,
    Report,
    Route,
    Trip,
)
from cropline_hardware.motion.odometer import odometer_for
from cropline_hardware.motion.setup import MotionSetup
from cropline_hardware.motion.valve import Valve
from cropline_hardware.units import MS, SECOND, Clock

TICK_NS = 10 * MS
# Sleeping for less than this would take longer than the wait.
DUE_NS = 20_000
# Events wait here while vision is frozen. Beyond the limit the oldest go; the line is stopped then.
MAX_WAITING_EVENTS = 1000


@dataclass
class Plan:
    route: Route
    failure: Failure | None = None
    blowing: bool = False
    lateness_ns: int | None = None  # Set when the valve first opens for this item.


class Controller:
    def __init__(
        self, setup: MotionSetup, gpio: Gpio, clock: Clock, send: Callable[[Report], bool]
    ) -> None:
        now_ns = clock()
        self._setup, self._gpio, self._clock, self._send = setup, gpio, clock, send
        self._odometer = odometer_for(setup.belt, gpio, now_ns)
        self._valves = {valve.pin.number: Valve(valve, gpio, now_ns) for valve in setup.valves}
        self._switch_pin = setup.enable_switch.number if setup.enable_switch else None
        self._interlock = Interlock(self._switch_pin is None or gpio.read(self._switch_pin))
        self._line_ok = False
        self._plans: dict[int, Plan] = {}
        self._events: deque[Event] = deque(
            (EyeEdge(eye.number, True, 0.0) for eye in setup.eyes if gpio.read(eye.number)),
            MAX_WAITING_EVENTS,
        )
        self._now_ns = self._report_at_ns = now_ns
        self._belt_mm = self._speed_mm_s = 0.0

    def step(self, commands: Iterable[Command] = ()) -> int:
        """Read the inputs, take the commands and drive the outputs. Return when to call again."""
        self._read_inputs()
        # Before the commands, so that heartbeats queued during a freeze can't hide it.
        if self._interlock.advance(self._now_ns):
            self._events.append(Trip("heartbeat"))
        for command in commands:
            if isinstance(command, Route):
                self._accept(command)
            elif isinstance(command, Heartbeat):
                self._interlock.heartbeat(command.healthy, command.paused, self._now_ns)
            else:
                self._interlock.enable()
        self._enforce_limits()
        wake_ns = self._drive_valves()
        if self._setup.line_ok and self._line_ok != self._interlock.may_feed:
            self._line_ok = self._interlock.may_feed
            self._gpio.write(self._setup.line_ok.number, self._line_ok)
        if self._now_ns >= self._report_at_ns:
            self._report()
        return min(wake_ns, self._report_at_ns)

    def stop(self) -> None:
        """Switch everything off, and report the items that are still on the belt."""
        self._gpio.close()
        self._interlock.armed = self._interlock.line_ok = False
        for plan in list(self._plans.values()):
            plan.failure = "stopped"
            self._finish(plan)
        self._report()

    def _read_inputs(self) -> None:
        self._now_ns = self._clock()
        for edge in self._gpio.edges():
            if edge.pin == self._odometer.pin:
                self._odometer.add(edge)
            elif edge.pin == self._switch_pin:
                self._interlock.switch(edge.active, edge.at_ns)
            else:
                belt_mm = self._odometer.belt_mm(edge.at_ns)
                self._events.append(EyeEdge(edge.pin, edge.active, belt_mm))
        self._belt_mm = self._odometer.belt_mm(self._now_ns)
        self._speed_mm_s = self._odometer.speed_mm_s(self._now_ns)

    def _accept(self, route: Route) -> None:
        if route.revision == 0:
            in_time = self._in_time(route.pulse)
            self._plans[route.item] = Plan(route, None if in_time else "too-late")
        elif plan := self._plans.get(route.item):
            old, new = plan.route.pulse, route.pulse
            if plan.lateness_ns is None and self._in_time(new):
                plan.route, plan.failure = route, None
            elif old and new and old.pin == new.pin:
                # The same valve is about to open, or has: only the closing can still change.
                plan.route = route._replace(pulse=old._replace(close_mm=new.close_mm))

    def _in_time(self, pulse: Pulse | None) -> bool:
        return pulse is None or self._mm_until_open(pulse) > 0

    def _mm_until_open(self, pulse: Pulse) -> float:
        lead_mm = self._speed_mm_s * self._valves[pulse.pin].setup.open_lag_s
        return pulse.open_mm - lead_mm - self._belt_mm

    def _mm_until_close(self, pulse: Pulse) -> float:
        lead_mm = self._speed_mm_s * self._valves[pulse.pin].setup.close_lag_s
        return pulse.close_mm - lead_mm - self._belt_mm

    def _ns_to_run(self, distance_mm: float) -> int:
        return int(distance_mm / self._speed_mm_s * SECOND)

    def _enforce_limits(self) -> None:
        for pin, valve in self._valves.items():
            limit = valve.limit_reached(self._now_ns)
            if limit or valve.resting:
                self._interlock.line_ok = False
            if limit:
                self._events.append(Trip(limit, pin))
                for plan in self._plans.values():
                    if plan.blowing and plan.route.pulse and plan.route.pulse.pin == pin:
                        plan.failure = limit

    def _drive_valves(self) -> int:
        wake_ns = self._now_ns + TICK_NS
        wanted_pins = set()
        opening: list[tuple[Plan, int]] = []
        for plan in list(self._plans.values()):
            pulse = plan.route.pulse
            if pulse is None or plan.failure:
                if self._belt_mm >= plan.route.gone_mm:
                    self._finish(plan)
                continue
            if self._speed_mm_s == 0:
                plan.blowing = False  # The pulse resumes with the belt.
                continue
            open_mm = self._mm_until_open(pulse)
            if not plan.blowing and (open_in_ns := self._ns_to_run(open_mm)) > DUE_NS:
                wake_ns = min(wake_ns, self._now_ns + open_in_ns)
                continue
            close_in_ns = self._ns_to_run(self._mm_until_close(pulse))
            if plan.lateness_ns is not None and close_in_ns <= DUE_NS:
                self._finish(plan)
                continue
            plan.failure = self._refusal(plan, pulse, open_mm, close_in_ns)
            if plan.failure:
                continue
            if plan.lateness_ns is None:
                opening.append((plan, self._now_ns + self._ns_to_run(open_mm)))
            plan.blowing = True
            wanted_pins.add(pulse.pin)
            wake_ns = min(wake_ns, self._now_ns + close_in_ns)
        for pin, valve in self._valves.items():
            valve.drive(pin in wanted_pins, self._now_ns)
            wake_ns = min(wake_ns, valve.close_by_ns or wake_ns)
        for plan, due_ns in opening:
            plan.lateness_ns = max(self._clock() - due_ns, 0)
        return wake_ns

    def _refusal(
        self, plan: Plan, pulse: Pulse, open_mm: float, close_in_ns: int
    ) -> Failure | None:
        if not self._interlock.armed:
            return "not-enabled"
        if self._valves[pulse.pin].resting:
            return "duty-limit"
        # A jet that starts behind the item's middle would only spin it into its neighbour.
        past_middle = -open_mm > (pulse.close_mm - pulse.open_mm) / 2
        if plan.lateness_ns is None and (past_middle or close_in_ns <= DUE_NS):
            return "too-late"
        return None

    def _finish(self, plan: Plan) -> None:
        route = plan.route
        del self._plans[route.item]
        fired_pin = route.pulse.pin if route.pulse and plan.lateness_ns is not None else None
        self._events.append(
            Outcome(route.item, route.revision, fired_pin, plan.failure, plan.lateness_ns)
        )

    def _report(self) -> None:
        self._report_at_ns = self._now_ns + TICK_NS
        report = Report(
            self._now_ns,
            self._belt_mm,
            self._speed_mm_s,
            self._interlock.armed,
            self._interlock.may_feed,
            tuple(self._events),
        )
        if self._send(report):
            self._events.clear()
