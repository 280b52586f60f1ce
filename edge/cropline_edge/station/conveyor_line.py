"""The vision side of a conveyor: its cameras and its lanes."""

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.core.belt import Belt
from cropline_edge.core.belt_history import BeltHistory
from cropline_edge.core.item import Finished, Rule
from cropline_edge.station.camera_post import CameraPost
from cropline_edge.station.line import Line, Ports
from cropline_hardware.motion.messages import Report


class ConveyorLine(Line):
    core: Belt

    def __init__(
        self, config: ConveyorConfig, rules: dict[int, Rule], ports: Ports, now_ns: int
    ) -> None:
        super().__init__(config, ports, now_ns)
        self.core, self._history = Belt(config, rules, self.alarms), BeltHistory()
        pairs = zip(config.camera, self._keepers, strict=True)
        self._posts = [CameraPost(config, camera, self.core, keeper) for camera, keeper in pairs]

    def _holds_items(self) -> bool:
        return any(lane.items for lane in self.core.lanes.values())

    def _on_report(self, report: Report) -> list[Finished]:
        self._history.add(report.at_ns, report.belt_mm)
        return self.core.on_report(report)

    def _step(self, now_ns: int) -> None:
        self._command(self.core.take_commands(now_ns))  # These must not wait for the frames.
        for post in self._posts:
            for job in post.step(now_ns, self._history):
                self._classifier.submit(job)
        self._command(self.core.take_commands(now_ns))
