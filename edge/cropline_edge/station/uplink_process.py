"""The uplink, as the body of its own process. It shares only the journal with the station."""

import contextlib
import os
import sqlite3
import time
from pathlib import Path

from cropline_cloud_sync.device.uplink import Uplink
from cropline_cloud_sync.protocol import Broker
from cropline_edge.journal.store import Journal
from cropline_hardware.child import Child, Link
from cropline_hardware.units import SECOND

POLL_S = 0.1
RESTART_AFTER_NS = 5 * SECOND


def run_uplink(link: Link, broker: Broker, station: str, data_dir: Path, flush_s: float) -> None:
    os.nice(5)
    with (
        contextlib.closing(Journal(data_dir)) as journal,
        contextlib.closing(Uplink(broker, station, journal)) as uplink,
    ):
        told: str | None = None
        while not link.closed:
            busy = False
            # On a full disk the batch is sent again later; receivers tell repeats by their ids.
            with contextlib.suppress(sqlite3.OperationalError):
                busy = uplink.pump(POLL_S)
            if (problem := uplink.problem) != told and link.send(problem):
                told = problem
            link.receive(0 if busy else POLL_S)
        give_up_at_s = time.monotonic() + flush_s
        while time.monotonic() < give_up_at_s and uplink.pump(POLL_S):
            pass


class UplinkProcess:
    """Keeps the uplink running. At the end it gets `flush_s` to send what is left."""

    def __init__(self, broker: Broker, station: str, data_dir: Path, flush_s: float) -> None:
        self._arguments, self._flush_s = (broker, station, data_dir, flush_s), flush_s
        self._child = Child("uplink", run_uplink, *self._arguments)
        self._problem: str | None = None
        self._restart_at_ns: int | None = None

    def poll(self, now_ns: int) -> str | None:
        """Return what keeps records from going out, if anything."""
        if news := self._child.link.receive():
            self._problem = news[-1]
        if self._child.process.poll() is None:
            return self._problem
        self._restart_at_ns = self._restart_at_ns or now_ns + RESTART_AFTER_NS
        if now_ns >= self._restart_at_ns:
            self._child.stop()
            self._child = Child("uplink", run_uplink, *self._arguments)
            self._problem = self._restart_at_ns = None
        return "the uplink process died and is being restarted; records wait in the journal"

    def close(self) -> None:
        self._child.stop(self._flush_s + 2)
