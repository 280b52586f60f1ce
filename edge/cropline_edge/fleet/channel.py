"""The socket in the data folder through which station and uplink talk. Either may restart."""

import contextlib
import os
import select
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


class Listener:
    """For the holder of the folder's station lock. Only the station's user can reach it.

    A full or read-only disk may not take the socket, so it is tried again until one does.
    """

    def __init__(self, path: Path, kind: socket.SocketKind) -> None:
        self.problem: str | None = None
        self._path, self._kind = path, kind
        self._socket: socket.socket | None = None
        self._listen()

    def accept(self, timeout_s: float = 0.0) -> socket.socket | None:
        if self._socket is None:
            time.sleep(timeout_s)
            self._listen()
        elif select.select([self._socket], [], [], timeout_s)[0]:
            return self._socket.accept()[0]
        return None

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            with contextlib.suppress(OSError):
                self._path.unlink()

    def _listen(self) -> None:
        end = socket.socket(socket.AF_UNIX, self._kind)
        try:
            self._path.unlink(missing_ok=True)
            with socket_address(self._path.parent, self._path.name) as address:
                end.bind(address)
            self._path.chmod(0o600)
            end.listen()
        except OSError as error:
            end.close()
            self.problem = f"can't make {self._path}: {error.strerror}"
        else:
            self._socket, self.problem = end, None


class StationEnd(_End):
    def __init__(self, data_dir: Path) -> None:
        super().__init__()
        self.listener = Listener(data_dir / SOCKET_NAME, socket.SOCK_SEQPACKET)

    def greet(self) -> bool:
        """Return True if an uplink has just connected."""
        if end := self.listener.accept():
            self._use(end)
        return bool(end)

    def close(self) -> None:
        super().close()
        self.listener.close()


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
