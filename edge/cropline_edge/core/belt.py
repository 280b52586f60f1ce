"""A conveyor: its lanes, which share the item numbers and the commands."""

import itertools

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.item import Finished, Item, Rule
from cropline_edge.core.lane import BeltItem, Lane, ViewRequest
from cropline_edge.core.rig import Core, an_input
from cropline_edge.core.track import Sighting
from cropline_hardware.motion.messages import Report


class Belt(Core):
    def __init__(self, config: ConveyorConfig, rules: dict[int, Rule], alarms: Alarms) -> None:
        super().__init__(config, rules)
        numbers, send = itertools.count(1), self._commands.append
        self.lanes = {n: Lane(config, n, rules[n], numbers, alarms, send) for n in config.lanes}
        self._cameras = {camera.name: camera for camera in config.camera}

    @an_input
    def on_report(self, report: Report) -> list[Finished]:
        finished = []
        for number, lane in self.lanes.items():
            lane.rule = self.rules[number]
            finished += lane.on_report(report)
        return finished

    @an_input
    def on_frame(
        self, lane: int, camera: str, exposed_at_ns: int, belt_mm: float, sightings: list[Sighting]
    ) -> list[ViewRequest]:
        """Take a frame's sightings in one lane, head first, and return the views to classify."""
        return self.lanes[lane].on_frame(self._cameras[camera], exposed_at_ns, belt_mm, sightings)

    def _reconsider(self, item: Item) -> None:
        assert isinstance(item, BeltItem)
        item.graded = None
        self.lanes[item.lane].route(item)

    def _abandon(self) -> list[Finished]:
        return [each for lane in self.lanes.values() for each in lane.abandon()]
