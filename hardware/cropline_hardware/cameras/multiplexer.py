"""Cameras on a multiplexer board, which connects one at a time."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from cropline_hardware.cameras import Frame
from cropline_hardware.cameras.isolated import IsolatedCamera


class Turns:
    """A lock that serves in order of arrival, so that no camera starves."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[object] = deque()

    @contextmanager
    def turn(self) -> Iterator[None]:
        ticket = object()
        with self._changed:
            self._queue.append(ticket)
            self._changed.wait_for(lambda: self._queue[0] is ticket)
        try:
            yield
        finally:
            with self._changed:
                self._queue.popleft()
                self._changed.notify_all()


BOARD = Turns()


class MultiplexedCamera(IsolatedCamera):
    """For a driver that holds the device only while it opens and within each `read`."""

    def __init__(self, driver: str, *args: object) -> None:
        with BOARD.turn():
            super().__init__(driver, *args)

    def read(self) -> Frame:
        with BOARD.turn():
            return super().read()
