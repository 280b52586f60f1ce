"""What the server's loops share: a connection, signed replies, and outlasting a failed database."""

import logging
import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence

import sqlalchemy as sa

from cropline_cloud_sync.protocol import Broker, topic
from cropline_cloud_sync.protocol.connection import Connection, Message, Presence, Subscribed
from cropline_cloud_sync.protocol.signing import seal
from cropline_cloud_sync.server.home import Home

TURN_S = 0.1
MAX_NAME_LENGTH = 128
MAX_STATIONS = 2000
PROBLEM_SHOWN_S = 10.0

log = logging.getLogger(__name__)


class Worker(ABC):
    def __init__(
        self, home: Home, broker: Broker, topics: Sequence[str], presence: Presence | None = None
    ) -> None:
        self.home = home
        self.listening = threading.Event()
        self.turned_at_s = time.monotonic()
        self._broker, client_id = broker, f"cropline-{secrets.token_hex(6)}"
        self.connection = Connection(home.with_account(broker), client_id, topics, presence)
        self.dropped = self.connection.dropped
        self._failure, self._failed_at_s = "", -PROBLEM_SHOWN_S
        self._stations: set[str] = set()
        self._logged: str | None = None

    @property
    def problem(self) -> str | None:
        failing = time.monotonic() - self._failed_at_s < PROBLEM_SHOWN_S
        return self.connection.problem or (self._failure if failing else None)

    def turn(self) -> None:
        if self.connection.problem:  # The first enrolment may come after the server has started.
            self.connection.use_account(self.home.with_account(self._broker))
        messages = []
        for event in self.connection.events(TURN_S):
            if isinstance(event, Subscribed):
                self.listening.set()
            elif isinstance(event, Message):
                match event.topic.split("/"):
                    case ["cropline", station, name] if _is_name(station):
                        if self._has_room_for(station):
                            messages.append((station, name, event))
                        else:
                            self.dropped["too_many_stations"] += 1
                    case _:
                        self.dropped["malformed"] += 1
        try:
            self._work(messages)
        except (sa.exc.SQLAlchemyError, OSError) as error:
            # Nothing was acknowledged, so the stations send it again.
            self._failed(getattr(error, "orig", error))
        self.turned_at_s = time.monotonic()
        if (problem := self.problem) != self._logged:
            self._logged = problem
            log.warning("%s", problem or "The server is working again.")

    def close(self) -> None:
        self.connection.close()

    def _has_room_for(self, station: str) -> bool:
        if len(self._stations) < MAX_STATIONS:
            self._stations.add(station)
        return station in self._stations

    def _send(self, station: str, name: str, body: str) -> None:
        where = topic(station, name)
        self.connection.publish(where, seal(self.home.key, where, body))

    def _failed(self, error: object) -> None:
        self._failure = f"the database or storage failed: {str(error).partition(chr(10))[0]}"
        self._failed_at_s = time.monotonic()

    @abstractmethod
    def _work(self, messages: list[tuple[str, str, Message]]) -> None:
        """Take messages as (station, topic's name, message). There may be none."""


def _is_name(station: str) -> bool:
    return 0 < len(station) <= MAX_NAME_LENGTH and station.isprintable()
