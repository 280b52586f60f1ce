"""The vision side of a conveyor station, stepped by the motion process's reports.

It reads no clock and starts no thread, so the daemon and the simulator run this same code.
"""

import itertools
from collections import deque
from collections.abc import Callable

from cropline_edge.config.schema import Config
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.belt_history import BeltHistory
from cropline_edge.core.item import Finished, Rule
from cropline_edge.core.lane import Lane
from cropline_edge.station.camera_post import CameraPost, FrameSource
from cropline_edge.station.classifier import Classifier
from cropline_hardware.motion.messages import Command, Enable, Heartbeat, Report, Route, Trip
from cropline_hardware.units import MS

HEARTBEAT_EVERY_NS = 50 * MS
MESSAGE_BY_TRIP = {
    "heartbeat": "the station froze for over a second, so all outputs were switched off",
    "duty-limit": "the ejector on pin {pin} reached max_duty and must rest",
    "on-time-limit": "the ejector on pin {pin} was closed at max_on_ms. Are fruit piling up?",
}


class Vision:
    def __init__(
        self,
        config: Config,
        rules: dict[int, Rule],
        sources: list[FrameSource],
        classifier: Classifier,
        send: Callable[[Command], bool],
        now_ns: int,
    ) -> None:
        self.alarms = Alarms()
        self.line_ok = False
        self._config, self._classifier, self._send = config, classifier, send
        numbers = itertools.count(1)
        self._lanes = {n: Lane(config, n, rules[n], numbers, self.alarms) for n in config.lanes}
        self._posts = [
            CameraPost(
                config,
                camera,
                [self._lanes[n] for n in config.lanes_seen_by(camera)],
                source,
                now_ns,
            )
            for camera, source in zip(config.camera, sources, strict=True)
        ]
        self._history = BeltHistory()
        self._unsent: deque[Route] = deque()
        self._heartbeat_at_ns = now_ns
        self._enable_asked = False

    @property
    def played_out(self) -> bool:
        """A recording has ended, and no item is left on the belt."""
        ended = all(post.source.ended for post in self._posts)
        return ended and not any(lane.items for lane in self._lanes.values())

    def enable(self) -> None:
        """Give one fresh enable, as soon as the station is healthy."""
        self._enable_asked = True

    def take_reports(self, reports: list[Report]) -> list[Finished]:
        finished = []
        for report in reports:
            self._history.add(report.at_ns, report.belt_mm)
            self.line_ok = report.line_ok
            for lane in self._lanes.values():
                finished += lane.on_report(report)
            for trip in (event for event in report.events if isinstance(event, Trip)):
                message = MESSAGE_BY_TRIP[trip.cause].format(pin=trip.pin)
                self.alarms.flash(f"motion:{trip.cause}", message, report.at_ns, stops_feed=True)
        return finished

    def shut_down(self, last_reports: list[Report]) -> list[Finished]:
        """Record every item that is left, including any that the motion process never reported."""
        finished = self.take_reports(last_reports)
        return finished + [each for lane in self._lanes.values() for each in lane.abandon()]

    def step(self, now_ns: int) -> None:
        for job, prediction, at_ns in self._classifier.take(now_ns):
            job.lane.on_view(job.request, prediction, at_ns)
        self._send_routes()
        for post in self._posts:
            for job in post.step(now_ns, self._history, self.alarms):
                self._classifier.submit(job)
        self._send_routes()
        if now_ns >= self._heartbeat_at_ns:
            self._heartbeat_at_ns = now_ns + HEARTBEAT_EVERY_NS
            self._beat()

    def _send_routes(self) -> None:
        for lane in self._lanes.values():
            self._unsent += lane.take_routes()
        while self._unsent and self._send(self._unsent[0]):
            self._unsent.popleft()

    def _beat(self) -> None:
        healthy = all(post.health.started for post in self._posts) and not self.alarms.stop_the_feed
        self._send(Heartbeat(healthy))
        if healthy and (self._enable_asked or self._config.station.auto_enable):
            self._enable_asked = not self._send(Enable())
