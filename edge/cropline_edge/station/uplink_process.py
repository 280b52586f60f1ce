"""The uplink, as a service or a child process. It shares only the data folder with the station."""

import contextlib
import fcntl
import logging
import os
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from cropline_cloud_sync.device.uplink import Uplink, UplinkSetup
from cropline_cloud_sync.protocol.connection import tls_context
from cropline_edge.fleet.channel import UplinkEnd
from cropline_edge.journal.store import Journal
from cropline_edge.station.kept_child import KeptChild
from cropline_hardware.child import Link
from cropline_models.errors import InputError

if TYPE_CHECKING:  # The child process is smaller without pydantic.
    from cropline_edge.config.mqtt import MqttSection

POLL_S = 0.05
TELL_EVERY_S = 0.5

log = logging.getLogger(__name__)


class UplinkTaken(InputError):
    pass


def uplink_setup(station: str, mqtt: "MqttSection", simulated: bool = False) -> UplinkSetup:
    broker = mqtt.address()
    if broker.tls:
        tls_context(broker)  # A bad certificate is refused here, not in another process.
    return UplinkSetup(broker, station, mqtt.server_key, mqtt.home_assistant and not simulated)


def serve_uplink(
    setup: UplinkSetup, data_dir: Path, carry_on: Callable[[int], bool], flush_s: float
) -> None:
    """Run while `carry_on`, given the time, says so. Then allow `flush_s` for what is left."""
    data_dir.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        try:
            lock = stack.enter_context((data_dir / "uplink.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UplinkTaken(f"another uplink is using {data_dir}. Stop it first.") from None
        # A power cut may undo its marks. That only sends records again.
        journal = stack.enter_context(contextlib.closing(Journal(data_dir, synced=False)))
        uplink = stack.enter_context(contextlib.closing(Uplink(setup, journal)))
        relay = _Relay(
            uplink, journal, stack.enter_context(contextlib.closing(UplinkEnd(data_dir)))
        )
        while carry_on(time.monotonic_ns()):
            relay.turn()
        give_up_at_s = time.monotonic() + flush_s
        while relay.turn() and time.monotonic() < give_up_at_s:
            pass
        if uplink.expects_server and (waiting := journal.unstored_count()):
            log.warning("The server has not acknowledged %d records.", waiting)


class _Relay:
    """Passes messages between the broker and the station, whenever the station runs."""

    def __init__(self, uplink: Uplink, journal: Journal, station: UplinkEnd) -> None:
        self._uplink, self._journal, self._station = uplink, journal, station
        self._tell_at_s = 0.0
        self._heard = False

    def turn(self) -> bool:
        """Return True if work remains."""
        uplink, station = self._uplink, self._station
        station.greet()
        for name, payload in station.receive():
            uplink.relay(name, payload)
            self._heard = True
        try:
            busy = uplink.pump(POLL_S)
            if time.monotonic() >= self._tell_at_s:
                self._tell_at_s = time.monotonic() + TELL_EVERY_S
                counts = {f"dropped_{key}": count for key, count in uplink.dropped.copy().items()}
                counts["waiting"] = self._journal.unstored_count()
                station.send("uplink", (uplink.problem, counts))
        except sqlite3.OperationalError:
            busy = True  # On a full disk the batch is sent again later; its ids give it away.
            time.sleep(1.0)
        for name, payload in uplink.take_for_station():
            station.send(name, payload)
        return busy or (station.connected and not self._heard)


def run_uplink(link: Link, setup: UplinkSetup, data_dir: Path, flush_s: float) -> None:
    def parent_wants_it(_now_ns: int) -> bool:
        link.receive()
        return not link.closed

    os.nice(5)
    while True:
        # An earlier run's uplink may still be flushing, or the service may be doing the job.
        with contextlib.suppress(UplinkTaken):
            return serve_uplink(setup, data_dir, parent_wants_it, flush_s)
        link.receive(0.5)
        if link.closed:
            return None


class UplinkProcess:
    """Keeps the uplink running. At the end it gets `flush_s` to send what is left."""

    def __init__(self, setup: UplinkSetup, data_dir: Path, flush_s: float) -> None:
        self._flush_s = flush_s
        self._kept = KeptChild("uplink", run_uplink, setup, data_dir, flush_s)

    def poll(self, now_ns: int) -> str | None:
        """Return a problem while the process is dead."""
        if self._kept.keep_alive(now_ns):
            return None
        return "the uplink process died and is being restarted; records wait in the journal"

    def close(self) -> None:
        if not self._kept.alive:
            self._kept.restart()
        self._kept.child.stop(self._flush_s + 3)
