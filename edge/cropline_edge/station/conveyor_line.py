"""The vision side of a conveyor: its cameras and its lanes."""

import itertools

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.core.belt_history import BeltHistory
from cropline_edge.core.item import Finished, Rule
from cropline_edge.core.lane import Lane
from cropline_edge.station.camera_post import CameraPost
from cropline_edge.station.line import Line, Ports
from cropline_hardware.motion.messages import Report


class ConveyorLine(Line):
    def __init__(
        self, config: ConveyorConfig, rules: dict[int, Rule], ports: Ports, now_ns: int
    ) -> None:
        super().__init__(config, rules, ports, now_ns)
        numbers = itertools.count(1)
        self._lanes = {n: Lane(config, n, rules[n], numbers, self.alarms) for n in config.lanes}
        self._posts = [
            CameraPost(
                config, camera, [self._lanes[n] for n in config.lanes_seen_by(camera)], keeper
            )
            for camera, keeper in zip(config.camera, self._keepers, strict=True)
        ]
        self._history = BeltHistory()

    def _holds_items(self) -> bool:
        return any(lane.items for lane in self._lanes.values())

    def _on_report(self, report: Report) -> list[Finished]:
        self._history.add(report.at_ns, report.belt_mm)
        for number, lane in self._lanes.items():
            lane.rule = self.rules[number]
        return [each for lane in self._lanes.values() for each in lane.on_report(report)]

    def _abandon(self) -> list[Finished]:
        return [each for lane in self._lanes.values() for each in lane.abandon()]

    def _step(self, now_ns: int) -> None:
        self._send_routes()
        for post in self._posts:
            for job in post.step(now_ns, self._history):
                self._classifier.submit(job)
        self._send_routes()

    def _send_routes(self) -> None:
        self._command([route for lane in self._lanes.values() for route in lane.take_routes()])
