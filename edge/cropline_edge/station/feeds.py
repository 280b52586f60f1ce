"""Opens a sprayer's GPS receiver, and its robot's topic."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from pydantic import BaseModel, Field

from cropline_cloud_sync.protocol import ROBOT_TOPIC, Broker, topic
from cropline_cloud_sync.protocol.connection import Connection, Message
from cropline_edge.config.schema import Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_hardware.speed_feed import MAX_SPEED_MM_S, Fix, SerialGps, SpeedFeed, ThreadedFeed

Feeds = dict[str, SpeedFeed]
"""By their keys in [travel]."""


class Odometry(BaseModel, strict=True, allow_inf_nan=False):
    speed_mm_s: float = Field(ge=-MAX_SPEED_MM_S, le=MAX_SPEED_MM_S)
    yaw_rad_s: float | None = Field(None, ge=-10, le=10)


def read_odometry(payload: bytes, arrived_at_ns: int) -> Fix | None:
    try:
        said = Odometry.model_validate_json(payload)
    except ValueError:
        return None
    return Fix(arrived_at_ns, said.speed_mm_s, said.yaw_rad_s)


class RobotFeed(ThreadedFeed):
    def __init__(self, broker: Broker, station: str) -> None:
        self._topic = topic(station, ROBOT_TOPIC)
        self._connection = Connection(broker, f"cropline-{station}-odometry", [self._topic], None)
        super().__init__()

    def close(self) -> None:
        super().close()
        self._connection.close()

    def _read(self) -> None:
        while not self._closing.is_set():
            for event in self._connection.events(0.2):
                # A retained speed is from some earlier time.
                if isinstance(event, Message) and event.topic == self._topic and not event.retained:
                    self._fixes += filter(None, [read_odometry(event.payload, time.monotonic_ns())])


@contextmanager
def open_feeds(config: Config) -> Iterator[Feeds]:
    feeds: Feeds = {}
    with ExitStack() as stack:
        if isinstance(config, SprayerConfig) and (gps := config.travel.gps):
            feeds["gps"] = stack.enter_context(closing(SerialGps(gps.port, gps.baud)))
        if isinstance(config, SprayerConfig) and config.travel.robot and config.mqtt:
            robot = RobotFeed(config.mqtt.address(), config.station.name)
            feeds["robot"] = stack.enter_context(closing(robot))
        yield feeds
