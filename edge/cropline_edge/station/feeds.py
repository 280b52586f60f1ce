"""Opens a sprayer's GPS receiver, and its robot's topic."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from pydantic import BaseModel, Field

from cropline_cloud_sync.protocol import ROBOT_TOPIC, Broker, topic
from cropline_cloud_sync.protocol.connection import Connection, Message
from cropline_edge.config.schema import Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_hardware.speed_feed import MAX_SPEED_MM_S, Fix, SerialGps, SpeedFeed

Feeds = dict[str, SpeedFeed]
"""By their keys in [travel]."""


class Odometry(BaseModel, strict=True, allow_inf_nan=False):
    speed_mm_s: float = Field(ge=-MAX_SPEED_MM_S, le=MAX_SPEED_MM_S)
    yaw_rad_s: float | None = Field(None, ge=-10, le=10)


class RobotFeed:
    def __init__(self, broker: Broker, station: str) -> None:
        self._topic = topic(station, ROBOT_TOPIC)
        self._connection = Connection(broker, f"cropline-{station}-odometry", [self._topic], None)
        self._fixes: deque[Fix] = deque(maxlen=64)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="robot", daemon=True)
        self._thread.start()

    def take(self) -> list[Fix]:
        return [self._fixes.popleft() for _ in range(len(self._fixes))]

    def close(self) -> None:
        self._closing.set()
        self._thread.join(1.0)
        self._connection.close()

    def _listen(self) -> None:
        while not self._closing.is_set():
            for event in self._connection.events(0.2):
                # A retained speed is from some earlier time.
                if isinstance(event, Message) and event.topic == self._topic and not event.retained:
                    with suppress(ValueError):
                        said = Odometry.model_validate_json(event.payload)
                        self._fixes.append(
                            Fix(time.monotonic_ns(), said.speed_mm_s, said.yaw_rad_s)
                        )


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
