"""Chooses the vision loop for a config's rig."""

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.config.schema import Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.config.stand import StandConfig
from cropline_edge.core.item import Rule
from cropline_edge.station.conveyor_line import ConveyorLine
from cropline_edge.station.line import Line, Ports
from cropline_edge.station.sprayer_line import SprayerLine
from cropline_edge.station.stand_line import StandLine


def line_for(config: Config, rules: dict[int, Rule], ports: Ports, now_ns: int) -> Line:
    if isinstance(config, SprayerConfig):
        return SprayerLine(config, rules, ports, now_ns)
    if isinstance(config, StandConfig):
        return StandLine(config, rules, ports, now_ns)
    assert isinstance(config, ConveyorConfig)
    return ConveyorLine(config, rules, ports, now_ns)
