"""Chooses the vision loop for a config's rig."""

from collections.abc import Callable
from functools import partial

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.config.schema import Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.config.stand import StandConfig
from cropline_edge.core.item import Rule
from cropline_edge.station.camera_keeper import FrameSource
from cropline_edge.station.classifier import Classifier
from cropline_edge.station.conveyor_line import ConveyorLine
from cropline_edge.station.feeds import Feeds
from cropline_edge.station.line import Line
from cropline_edge.station.sprayer_line import SprayerLine
from cropline_edge.station.stand_line import StandLine
from cropline_hardware.motion.messages import Command

MakeLine = Callable[
    [dict[int, Rule], list[FrameSource], Classifier, Callable[[Command], bool], int], Line
]


def line_for(config: Config, feeds: Feeds) -> MakeLine:
    if isinstance(config, SprayerConfig):
        return partial(SprayerLine, config, feeds)
    if isinstance(config, StandConfig):
        return partial(StandLine, config)
    assert isinstance(config, ConveyorConfig)
    return partial(ConveyorLine, config)
