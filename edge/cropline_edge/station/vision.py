"""The vision side of a conveyor: its cameras and its lanes."""

import itertools
from collections.abc import Callable

from cropline_edge.config.schema import Config
from cropline_edge.core.belt_history import BeltHistory
from cropline_edge.core.item import Finished, Rule
from cropline_edge.core.lane import Lane
from cropline_edge.station.camera_post import CameraPost, FrameSource
from cropline_edge.station.classifier import Classifier
from cropline_edge.station.line import Line
from cropline_hardware.motion.messages import Command, Report
from cropline_models.pictures import Bgr


class Vision(Line):
    def __init__(
        self,
        config: Config,
        rules: dict[int, Rule],
        sources: list[FrameSource],
        classifier: Classifier,
        send: Callable[[Command], bool],
        now_ns: int,
    ) -> None:
        super().__init__(config, rules, send, now_ns)
        self._classifier = classifier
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

    @property
    def played_out(self) -> bool:
        ended = all(post.source.ended for post in self._posts)
        return ended and not any(lane.items for lane in self._lanes.values())

    def latest_pictures(self) -> dict[str, Bgr]:
        return {post.name: post.latest for post in self._posts if post.latest is not None}

    def _on_report(self, report: Report) -> list[Finished]:
        self._history.add(report.at_ns, report.belt_mm)
        for number, lane in self._lanes.items():
            lane.rule = self.rules[number]
        return [each for lane in self._lanes.values() for each in lane.on_report(report)]

    def _abandon(self) -> list[Finished]:
        return [each for lane in self._lanes.values() for each in lane.abandon()]

    def _step(self, now_ns: int) -> None:
        for job, prediction, at_ns in self._classifier.take(now_ns):
            job.lane.on_view(job.request, prediction, at_ns)
        self._send_routes()
        for post in self._posts:
            for job in post.step(now_ns, self._history, self.alarms):
                self._classifier.submit(job)
        self._send_routes()

    def _send_routes(self) -> None:
        self._command([route for lane in self._lanes.values() for route in lane.take_routes()])

    def _cameras_started(self) -> bool:
        return all(post.health.started for post in self._posts)
