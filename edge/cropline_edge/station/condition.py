"""Tells whether a line is running, and if not, why."""

from cropline_edge.config.schema import Config
from cropline_edge.journal.periods import LineCondition
from cropline_edge.station.line import Line


class Condition:
    def __init__(self, config: Config) -> None:
        self.state: LineCondition = "not-enabled"
        self.cause: str | None = None
        self._shadow = config.station.shadow  # It decides and records without an enable.
        self._guard_stays_shut = config.rig != "stand"
        self._fault: str | None = None

    def follow(self, line: Line) -> None:
        """An alarm may last two seconds, but the wait for the next enable is its doing too."""
        enabled, alarm = line.line_ok or self._shadow, line.alarms.stopping_message
        if self._guard_stays_shut and not line.guard_closed:
            alarm = alarm or "the guard was opened"
        if alarm:
            self._fault = self._fault or alarm
        elif enabled:
            self._fault = None
        if alarm or (self._fault and not line.paused):
            self.state = "fault"
        elif line.paused:
            self.state = "paused"
        elif not enabled:
            self.state = "not-enabled"
        else:
            self.state = "running" if line.moving else "belt-stopped"
        self.cause = self._fault if self.state == "fault" else None
