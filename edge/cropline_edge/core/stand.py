"""A stand: takes one item at a time through its cycle, then fires its outlet and records it."""

import itertools

from cropline_edge.config.schema import END
from cropline_edge.config.stand import StandConfig
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.item import Finished, Item, Rule, View
from cropline_edge.core.rig import Core, an_input
from cropline_edge.core.stand_cycle import Cycle, FrameBeat
from cropline_edge.core.start_signal import StartSignal
from cropline_hardware.motion.messages import (
    Busy,
    EyeEdge,
    Outcome,
    Pulse,
    Report,
    Route,
    Stopped,
)
from cropline_hardware.units import SECOND

FIRE_IN_MS = 15
CLASSIFY_WITHIN_NS = 5 * SECOND
# A stand that found its home again can go on. The others need an operator.
MESSAGE_BY_FAULT = {
    "lost-steps": "the stand lost steps and has found home again. Lower its speed or acceleration.",
    "no-home": "the stand can't find its home switch. Check the motor and the switch.",
    "halted": "the stand was halted before it had finished. Check the guard and the enable switch.",
}


class Stand(Core):
    config: StandConfig

    def __init__(self, config: StandConfig, rules: dict[int, Rule], alarms: Alarms) -> None:
        super().__init__(config, rules)
        self.cycle: Cycle | None = None
        self._alarms = alarms
        self._start = StartSignal(config.start)
        self._beats = {camera.name: FrameBeat() for camera in config.camera}
        self._numbers = itertools.count(1)
        self._report = Report(0, 0.0, 0.0, armed=False, line_ok=False)
        self._rested_at_ns: int | None = None
        self._fired_at_ns: int | None = None

    @an_input
    def on_report(self, report: Report) -> list[Finished]:
        self._report, cycle, finished = report, self.cycle, []
        for event in report.events:
            if isinstance(event, EyeEdge):
                self._start.edge(event.blocked, report.at_ns)
            elif isinstance(event, Stopped) and cycle:
                cycle.on_stopped(event)
            elif isinstance(event, Outcome) and cycle and event.failure == "too-late":
                self._fired_at_ns = None  # The fruit is still there, so try again.
            elif isinstance(event, Outcome) and cycle:
                finished.append(self._finish(cycle, event))
        if self.cycle and not report.armed and self._fired_at_ns is None:
            self.cycle.abort("halted")
        if self._start.starts(report.armed and report.line_ok and not self.cycle, report.at_ns):
            views = dict.fromkeys(self._beats, self.config.stand.stops)
            item = Item(next(self._numbers), self.rules[1], views, report.at_ns)
            self.cycle = Cycle(self.config, item, self._beats, report.at_ns)
            self._commands += filter(None, [Busy(True), self.cycle.begin()])
        return finished + self._conclude()

    @an_input
    def on_frame(
        self, camera: str, exposed_at_ns: int, spread_ns: int, now_ns: int
    ) -> tuple[Item, View] | None:
        """Return the view that this frame is to be, if any."""
        self._beats[camera].add(exposed_at_ns, spread_ns)
        if not self.cycle or self.cycle.fault or self._fired_at_ns is not None:
            return None
        ended_ns = min(exposed_at_ns + spread_ns, now_ns)
        if view := self.cycle.view_in(camera, exposed_at_ns - spread_ns, ended_ns):
            view.taken(exposed_at_ns)
        return (self.cycle.item, view) if view else None

    def _advance(self, now_ns: int) -> None:
        if self.cycle and (turn := self.cycle.advance(now_ns)):
            self._commands.append(turn)

    def _abandon(self) -> list[Finished]:
        if not (cycle := self.cycle):
            return []
        cycle.abort("stopped")
        return [self._finish(cycle, Outcome(cycle.item.number, 0, None, "stopped", None))]

    def _conclude(self) -> list[Finished]:
        cycle, now_ns = self.cycle, self._report.at_ns
        if not cycle or not cycle.at_rest or self._fired_at_ns is not None:
            return []
        item, verdict = cycle.item, cycle.item.decide(cycle.fault).verdict
        self._rested_at_ns = self._rested_at_ns or now_ns
        settled = verdict == "reject" and item.rule.scheme.first_reject_decides
        waiting = not settled and any(v.problem == "late" for v in item.views.values())
        if waiting and now_ns - self._rested_at_ns < CLASSIFY_WITHIN_NS:
            return []
        # Views that come in from here on must not change a verdict that has been acted on.
        item.finished, item.decided_at_ns, self._fired_at_ns = True, now_ns, now_ns
        outlet = item.grade(cycle.fault).outlet
        # After a halt a hand may be inside, and without a home a pusher may miss.
        if outlet == END or self.config.station.shadow or cycle.fault in ("halted", "no-home"):
            return [self._finish(cycle, Outcome(item.number, 0, None, None, None))]
        (ejector,) = (each for each in self.config.ejector if each.outlet == outlet)
        open_ms = self._report.belt_mm + FIRE_IN_MS
        pulse = Pulse(ejector.pin, open_ms, open_ms + ejector.pulse_ms)
        self._commands.append(Route(item.number, 0, pulse, pulse.close_mm))
        return []

    def _finish(self, cycle: Cycle, outcome: Outcome) -> Finished:
        now_ns = self._report.at_ns
        if cycle.fault in MESSAGE_BY_FAULT:
            stops_feed = cycle.fault != "lost-steps"
            message = MESSAGE_BY_FAULT[cycle.fault]
            self._alarms.flash(f"stand:{cycle.fault}", message, now_ns, stops_feed=stops_feed)
        finished = cycle.item.finish(self.config, 1, outcome, cycle.fault, late=False)
        self._commands.append(Busy(False))
        self.cycle = self._rested_at_ns = self._fired_at_ns = None
        return finished
