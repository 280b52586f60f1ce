"""Helper processes, and the message link to them.

A child is a fresh interpreter, never a fork: it inherits no camera or GPIO handle, and loads only
what its function imports. It sees the link close when the parent dies, however that happens.
"""

import pickle
import select
import socket
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from cropline_hardware.errors import DeviceError

MAX_MESSAGE_BYTES = 128 * 1024


class Link:
    """One end of a private socket pair. Neither end can block the other."""

    def __init__(self, end: socket.socket) -> None:
        end.setblocking(False)
        self._end = end
        self._buffer = memoryview(bytearray(MAX_MESSAGE_BYTES))
        self.closed = False

    def send(self, message: object) -> bool:
        """Return False if the other end is gone, or too far behind to take the message."""
        try:
            self._end.send(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        except (BlockingIOError, ConnectionError):
            return False
        return True

    def receive(self, timeout_s: float = 0.0) -> list[Any]:
        """Wait for a message, and return all that have come."""
        messages = []
        while not self.closed and select.select([self._end], [], [], timeout_s)[0]:
            timeout_s = 0.0
            try:
                size = self._end.recv_into(self._buffer)
            except ConnectionResetError:
                continue  # The other end left ours unread. Its own last messages still follow.
            if size:
                messages.append(pickle.loads(self._buffer[:size]))
            else:
                self.closed = True
        return messages

    def hang_up(self) -> None:
        """Tell the other end to finish. Its last messages can still be received."""
        self._end.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._end.close()
        self.closed = True


class Child:
    """Runs `target(link, *args)` in its own process. The target returns once its link closes."""

    def __init__(self, name: str, target: Callable[..., None], *args: object) -> None:
        self.name = name
        self._stopped = False
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            # Its own session keeps Ctrl-C away, so the parent decides the order of stopping.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, name, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        assert self.process.stdin
        with self.process.stdin as pipe:
            pickle.dump((target, args), pipe)
        self.link = Link(ours)

    def first_messages(self, timeout_s: float = 20.0) -> list[Any]:
        """Wait until the child speaks. On a `DeviceError`, or silence, stop it and raise."""
        messages = self.link.receive(timeout_s)
        if messages and not isinstance(messages[0], DeviceError):
            return messages
        self.stop()
        raise messages[0] if messages else DeviceError(f"the {self.name} process did not start")

    def stop(self, timeout_s: float = 3.0) -> list[Any]:
        """End the process, by force if need be, and return its last messages."""
        if self._stopped:
            return []
        self._stopped = True
        self.link.hang_up()
        messages = self.link.receive()
        try:
            self.process.wait(timeout_s)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        messages += self.link.receive()
        self.link.close()
        return messages


def _serve(link: Link) -> None:
    target, args = pickle.load(sys.stdin.buffer)
    try:
        target(link, *args)
    except DeviceError as error:
        link.send(error)
        sys.exit(2)


if __name__ == "__main__":
    _serve(Link(socket.socket(fileno=int(sys.argv[2]))))
