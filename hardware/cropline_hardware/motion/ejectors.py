"""Turns routes, given in belt positions, into valve times as late as possible."""

from collections.abc import Callable
from dataclasses import dataclass

from cropline_hardware.motion.messages import Event, Failure, Flow, Outcome, Pulse, Route, Trip
from cropline_hardware.motion.odometer import Odometer
from cropline_hardware.motion.panel import Panel
from cropline_hardware.motion.valve import Valve
from cropline_hardware.units import MS, SECOND, Clock

# Sleeping for less than this would take longer than the wait.
DUE_NS = 20_000
# An item that stands before its valve must get its jet as soon as the belt moves again.
WATCH_EVERY_NS = 2 * MS
# A flow that ends more than this too soon, as the belt braked during the valve's lag, is resumed.
FELL_SHORT_MM = 3.0
LAG_ERROR_SHARE = 0.05  # A valve's lag varies by this much.


@dataclass
class Plan:
    route: Route
    failure: Failure | None = None
    blowing: bool = False
    lateness_ns: int | None = None  # Set when the valve first opens for this item.
    over_at_ns: int | None = None  # Set when it closes at its end: when the flow will have ended.

    def resume_from(self, pulse: Pulse, belt_mm: float) -> Pulse:
        """The rest is due from here, even after rolling back."""
        rest = pulse._replace(open_mm=max(pulse.open_mm, belt_mm))
        self.route, self.blowing, self.over_at_ns = self.route._replace(pulse=rest), False, None
        return rest


class Ejectors:
    def __init__(
        self,
        valves: list[Valve],
        panel: Panel,
        clock: Clock,
        report: Callable[[Event], None],
        odometer: Odometer,
    ) -> None:
        self._valves = {valve.setup.pin.number: valve for valve in valves}
        self._panel, self._clock, self._report, self._odometer = panel, clock, report, odometer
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
        elif (plan := self._plans.get(route.item)) and plan.over_at_ns is None:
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
        self._report_flows()
        wanted_pins = set()
        opening: list[tuple[Plan, int]] = []
        for plan in list(self._plans.values()):
            pulse = plan.route.pulse
            if pulse and plan.over_at_ns is not None:
                if self._now_ns < plan.over_at_ns:
                    continue
                if self._belt_mm >= pulse.close_mm - FELL_SHORT_MM:
                    self._finish(plan)
                    continue
                pulse = plan.resume_from(pulse, self._belt_mm)
            if pulse is None or plan.failure:
                if self._belt_mm >= plan.route.gone_mm:
                    self._finish(plan)
                continue
            if self._speed_mm_s == 0:
                if plan.blowing:
                    plan.resume_from(pulse, self._belt_mm)
                if plan.lateness_ns is None and self._belt_mm > pulse.close_mm:
                    plan.failure = "too-late"
                elif pulse.open_mm <= self._belt_mm < pulse.close_mm:
                    wake_ns = min(wake_ns, self._now_ns + WATCH_EVERY_NS)
                continue
            open_mm = self._mm_until_open(pulse)
            if not plan.blowing and (open_in_ns := self._ns_to_run(open_mm)) > DUE_NS:
                wake_ns = min(wake_ns, self._now_ns + open_in_ns)
                continue
            close_in_ns = self._ns_to_run(self._mm_until_close(pulse))
            if plan.lateness_ns is not None and close_in_ns <= DUE_NS:
                lag_ns = round(self._valves[pulse.pin].setup.close_lag_s * SECOND)
                plan.blowing, plan.over_at_ns = False, self._now_ns + lag_ns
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
            wake_ns = min(wake_ns, valve.lagging[0][0]) if valve.lagging else wake_ns
        for plan, due_ns in opening:
            plan.lateness_ns = max(self._clock() - due_ns, 0)
        return wake_ns

    def _report_flows(self) -> None:
        for pin, valve in self._valves.items():
            while valve.lagging and valve.lagging[0][0] <= self._now_ns:
                at_ns, on = valve.lagging.popleft()
                since_mm = self._speed_mm_s * (self._now_ns - at_ns) / SECOND
                least_mm, most_mm = self._odometer.bounds_mm(self._now_ns)
                error_mm = LAG_ERROR_SHARE * valve.lag_s(on) * self._speed_mm_s
                least_mm, most_mm = least_mm - since_mm - error_mm, most_mm - since_mm + error_mm
                self._report(Flow(pin, on, least_mm, most_mm))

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
        self._report(Outcome(route.item, route.revision, fired_pin, plan.failure, plan.lateness_ns))
