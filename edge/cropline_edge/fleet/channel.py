"""The socket in the data folder through which station and uplink talk. Either may restart."""

import contextlib
import os
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cropline_hardware.child import Link

SOCKET_NAME = "station.sock"


@contextlib.contextmanager
def socket_address(data_dir: Path, name: str = SOCKET_NAME) -> Iterator[str]:
    """A socket's path may have only 107 bytes, so reach the folder by its descriptor."""
    folder = os.open(data_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{name}"
    finally:
        os.close(folder)


class _End:
    """Messages are (name, content). While the other end is away they are dropped."""

    def __init__(self) -> None:
        self._link: Link | None = None

    @property
    def connected(self) -> bool:
        return self._link is not None and not self._link.closed

    def send(self, name: str, content: object) -> bool:
        return self._link is not None and self.connected and self._link.send((name, content))

    def receive(self, timeout_s: float = 0.0) -> list[tuple[str, Any]]:
        if self._link and self.connected:
            return self._link.receive(timeout_s)
        time.sleep(timeout_s)
        return []

    def close(self) -> None:
        if self._link:
            self._link.close()

    def _use(self, end: socket.socket) -> None:
        _End.close(self)
        self._link = Link(end)


class StationEnd(_End):
    """Only for the holder of the folder's station lock."""

    def __init__(self, data_dir: Path) -> None:
        super().__init__()
        self._path = data_dir / SOCKET_NAME
        self._path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with socket_address(data_dir) as address:
            self._listener.bind(address)
        self._path.chmod(0o600)
        self._listener.listen()
        self._listener.setblocking(False)

    def greet(self) -> bool:
        """Return True if an uplink has just connected."""
        try:
            self._use(self._listener.accept()[0])
        except BlockingIOError:
            return False
        return True

    def close(self) -> None:
        super().close()
        self._listener.close()
        self._path.unlink(missing_ok=True)


class UplinkEnd(_End):
    def __init__(self, data_dir: Path) -> None:
        super().__init__()
        self._data_dir = data_dir

    def greet(self) -> bool:
        """Return True if the station has just been reached."""
        if self.connected:
            return False
        end = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        with socket_address(self._data_dir) as address:
            if end.connect_ex(address):
                end.close()
                return False
        self._use(end)
        return True
