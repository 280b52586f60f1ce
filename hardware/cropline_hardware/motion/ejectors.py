"""Turns routes, given in belt positions, into valve times as late as possible."""

from collections.abc import Callable
from dataclasses import dataclass

from cropline_hardware.motion.messages import Event, Failure, Outcome, Pulse, Route, Trip
from cropline_hardware.motion.panel import Panel
from cropline_hardware.motion.valve import Valve
from cropline_hardware.units import MS, SECOND, Clock

# Sleeping for less than this would take longer than the wait.
DUE_NS = 20_000
# An item that stands before its valve must get its jet as soon as the belt moves again.
WATCH_EVERY_NS = 2 * MS
HALF_JET_MM = 3.0


@dataclass
class Plan:
    route: Route
    failure: Failure | None = None
    blowing: bool = False
    lateness_ns: int | None = None  # Set when the valve first opens for this item.
    middle_mm: float = 0.0  # Of its pulse, as of then.
    interrupted: bool = False

    def resume(self, from_mm: float, at_mm: float) -> None:
        """The jet is off from a stop of the belt until it is seen to run, and the valve opens."""
        self.interrupted |= from_mm + HALF_JET_MM < self.middle_mm < at_mm - HALF_JET_MM


class Ejectors:
    def __init__(
        self,
        valves: list[Valve],
        panel: Panel,
        clock: Clock,
        report: Callable[[Event], None],
        step_mm: float,
    ) -> None:
        """The belt may stand up to `step_mm` short of where it is reckoned to."""
        self._valves = {valve.setup.pin.number: valve for valve in valves}
        self._panel, self._clock, self._report, self._step_mm = panel, clock, report, step_mm
        self._plans: dict[int, Plan] = {}
        self._now_ns, self._belt_mm, self._speed_mm_s = 0, 0.0, 0.0

    @property
    def busy(self) -> bool:
        return bool(self._plans)

    def follow_belt(self, now_ns: int, belt_mm: float, speed_mm_s: float) -> None:
        self._now_ns, self._belt_mm, self._speed_mm_s = now_ns, belt_mm, speed_mm_s

    def abandon(self) -> None:
        for plan in list(self._plans.values()):
            plan.failure = plan.failure or "stopped"
            self._finish(plan)

    def accept(self, route: Route) -> None:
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
                self._panel.stop_feed()
            if limit:
                self._report(Trip(limit, pin))
                for plan in self._plans.values():
                    if plan.blowing and plan.route.pulse and plan.route.pulse.pin == pin:
                        plan.failure = limit

    def drive(self, wake_ns: int) -> int:
        """Open and close what is due. Return the next such time, if before `wake_ns`."""
        self._enforce_limits()
        wanted_pins = set()
        opening: list[tuple[Plan, int]] = []
        for plan in list(self._plans.values()):
            pulse = plan.route.pulse
            if pulse is None or plan.failure:
                if self._belt_mm >= plan.route.gone_mm:
                    self._finish(plan)
                continue
            if self._speed_mm_s == 0:
                if plan.blowing:  # It resumes from here, even after rolling back.
                    rest = pulse._replace(open_mm=max(pulse.open_mm, self._belt_mm))
                    plan.route, plan.blowing = plan.route._replace(pulse=rest), False
                if plan.lateness_ns is None and self._belt_mm > pulse.close_mm:
                    plan.failure = "too-late"
                elif pulse.open_mm <= self._belt_mm < pulse.close_mm:
                    wake_ns = min(wake_ns, self._now_ns + WATCH_EVERY_NS)
                continue
            open_mm = self._mm_until_open(pulse)
            if not plan.blowing and (open_in_ns := self._ns_to_run(open_mm)) > DUE_NS:
                wake_ns = min(wake_ns, self._now_ns + open_in_ns)
                continue
            if plan.lateness_ns is not None and not plan.blowing:
                plan.resume(pulse.open_mm - self._step_mm, pulse.open_mm - open_mm)
            close_in_ns = self._ns_to_run(self._mm_until_close(pulse))
            if plan.lateness_ns is not None and close_in_ns <= DUE_NS:
                self._finish(plan)
                continue
            plan.failure = self._refusal(plan, pulse, open_mm, close_in_ns)
            if plan.failure:
                continue
            if plan.lateness_ns is None:
                plan.middle_mm = (pulse.open_mm + pulse.close_mm) / 2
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
        if not self._panel.armed:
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
        failure = plan.failure or ("interrupted" if plan.interrupted else None)
        self._report(Outcome(route.item, route.revision, fired_pin, failure, plan.lateness_ns))
