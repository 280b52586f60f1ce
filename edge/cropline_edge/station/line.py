"""What the vision side of every rig has in common. It is stepped by the motion process's reports.

It reads no clock and starts no thread, so the daemon and the simulator run the same code.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from cropline_edge.config.schema import Config
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.item import Finished, Rule
from cropline_edge.core.rig import Core
from cropline_edge.station.camera_keeper import CameraKeeper, FrameSource
from cropline_edge.station.classifier import Classifier
from cropline_edge.station.feeds import Feeds
from cropline_hardware.motion.messages import Command, Enable, Heartbeat, Report, Trip
from cropline_hardware.units import MS
from cropline_models.pictures import Bgr

HEARTBEAT_EVERY_NS = 50 * MS
MESSAGE_BY_TRIP = {
    "heartbeat": "the station froze for over a second, so all outputs were switched off",
    "duty-limit": "the valve on pin {pin} reached max_duty and must rest",
    "on-time-limit": "the valve on pin {pin} was closed at its max_on_ms",
}


class Ports(NamedTuple):
    """A line's connections to the world, real or simulated."""

    cameras: list[FrameSource]
    feeds: Feeds
    classifier: Classifier
    send: Callable[[Command], bool]


class Line(ABC):
    core: Core

    def __init__(self, config: Config, ports: Ports, now_ns: int) -> None:
        self.config = config
        self.paused = False
        """Holds the feed. Ending a pause is no enable: after a fault the line stays stopped."""
        self.alarms = Alarms()
        self.line_ok = self.moving = False
        self.guard_closed = True
        self._classifier, self._send = ports.classifier, ports.send
        self._keepers = [
            CameraKeeper(camera, source, self.alarms, now_ns)
            for camera, source in zip(config.camera, ports.cameras, strict=True)
        ]
        # Only motion's reports turn the loop, and each of its turns empties the link, so few wait.
        self._unsent: deque[Command] = deque()
        self._heartbeat_at_ns = now_ns
        self._enable_asked = False

    @property
    def rules(self) -> dict[int, Rule]:
        return self.core.rules

    @rules.setter
    def rules(self, rules: dict[int, Rule]) -> None:
        self.core.set_rules(rules)

    @property
    def played_out(self) -> bool:
        """The recordings have ended, and no item is left."""
        return all(keeper.source.ended for keeper in self._keepers) and not self._holds_items()

    def latest_pictures(self) -> dict[str, Bgr]:
        """Return each camera's newest frame, by its name."""
        return {keeper.name: keeper.latest for keeper in self._keepers if keeper.latest is not None}

    def enable(self) -> None:
        """Give one fresh enable, once the cameras have started, unless an alarm comes first."""
        self._enable_asked = True

    def take_reports(self, reports: list[Report]) -> list[Finished]:
        finished = []
        for report in reports:
            self.line_ok, self.moving = report.line_ok, report.speed_mm_s > 0
            self.guard_closed = report.guard_closed
            finished += self._on_report(report)
            for trip in (event for event in report.events if isinstance(event, Trip)):
                message = MESSAGE_BY_TRIP[trip.cause].format(pin=trip.pin)
                self.alarms.flash(f"motion:{trip.cause}", message, report.at_ns, stops_feed=True)
        return finished

    def shut_down(self, last_reports: list[Report]) -> list[Finished]:
        """Record every item that is left, including any that the motion process never reported."""
        return self.take_reports(last_reports) + self.core.abandon()

    def step(self, now_ns: int) -> None:
        for job, prediction, at_ns, measured in self._classifier.take(now_ns):
            if job.item.finished:
                continue
            if job.view.pose:
                job.view.pose = None
                self.core.on_measured(job.view, measured)
            if not job.view.prediction:  # Or it came only to be measured.
                self.core.on_classified(job.item, job.view, prediction, at_ns)
        self._step(now_ns)
        if now_ns >= self._heartbeat_at_ns:
            self._heartbeat_at_ns = now_ns + HEARTBEAT_EVERY_NS
            started = all(keeper.health.started for keeper in self._keepers)
            healthy = started and not self.alarms.stop_the_feed
            self._send(Heartbeat(healthy, self.paused))
            # An enable that waited out a fault would start the line under whoever mends it.
            self._enable_asked &= not self.alarms.stop_the_feed
            if healthy and (self._enable_asked or self.config.station.auto_enable):
                self._enable_asked = not self._send(Enable())

    def _command(self, commands: list[Command]) -> None:
        """Send in order. What the link can't take now goes with the next call."""
        self._unsent += commands
        while self._unsent and self._send(self._unsent[0]):
            self._unsent.popleft()

    @abstractmethod
    def _on_report(self, report: Report) -> list[Finished]: ...

    @abstractmethod
    def _step(self, now_ns: int) -> None: ...

    @abstractmethod
    def _holds_items(self) -> bool: ...
