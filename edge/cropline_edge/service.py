"""Tells systemd that a service is up, and that it still runs. Outside systemd it does nothing."""

import contextlib
import os
import socket

from cropline_hardware.units import MS

FEED_EVERY_NS = 250 * MS


class Watchdog:
    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        self._feed_at_ns = 0

    def feed(self, now_ns: int) -> None:
        """Call this from the loop whose freezing should end the service. The first means ready."""
        if not self._address or now_ns < self._feed_at_ns:
            return
        self._feed_at_ns = now_ns + FEED_EVERY_NS
        address = "\0" + self._address[1:] if self._address.startswith("@") else self._address
        # A systemd too busy to listen must not hold up the loop; the next message repeats this.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as out, contextlib.suppress(OSError):
            out.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, address)
