"""The uplink, as a service or a child process. It shares only the data folder with the station."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cropline_cloud_sync.device.uplink import Uplink, UplinkSetup
from cropline_cloud_sync.protocol.connection import tls_context
from cropline_edge.fleet.channel import UplinkEnd
from cropline_edge.journal.lock import UplinkTaken, lock_uplink
from cropline_edge.journal.outbox import Outbox
from cropline_edge.station.kept_child import KeptChild
from cropline_hardware.child import Link

if TYPE_CHECKING:  # The child process is smaller without pydantic.
    from cropline_edge.config.mqtt import MqttSection

POLL_S = 0.1
TELL_EVERY_S = 0.5

log = logging.getLogger(__name__)


def uplink_setup(station: str, mqtt: "MqttSection", simulated: bool = False) -> UplinkSetup:
    broker = mqtt.address()
    if broker.tls:
        tls_context(broker)  # A bad certificate is refused here, not in another process.
    return UplinkSetup(broker, station, mqtt.server_key, mqtt.home_assistant and not simulated)


def serve_uplink(
    setup: UplinkSetup, data_dir: Path, carry_on: Callable[[int], bool], flush_s: float
) -> None:
    """Run while `carry_on`, given the time, says so. Then allow `flush_s` for what is left."""
    with lock_uplink(data_dir):
        while True:
            with (
                closing(Outbox(data_dir)) as outbox,
                closing(Uplink(setup, outbox)) as uplink,
                closing(UplinkEnd(data_dir)) as station,
            ):
                relay = _Relay(uplink, outbox, station)
                while not (outdated := outbox.outdated()) and carry_on(time.monotonic_ns()):
                    relay.turn()
                if not outdated:
                    return relay.flush(flush_s)


class _Relay:
    """Passes messages between the broker and the station, whenever the station runs."""

    def __init__(self, uplink: Uplink, outbox: Outbox, station: UplinkEnd) -> None:
        self._uplink, self._outbox, self._station = uplink, outbox, station
        self._tell_at_s = 0.0
        self._heard = False

    def turn(self) -> bool:
        """Return True if work remains."""
        uplink, station = self._uplink, self._station
        station.greet()
        for name, payload in station.receive():
            uplink.relay(name, payload)
            self._heard = True
        busy = uplink.pump(POLL_S)
        if time.monotonic() >= self._tell_at_s:
            self._tell_at_s = time.monotonic() + TELL_EVERY_S
            counts = {f"dropped_{key}": count for key, count in uplink.dropped.copy().items()}
            station.send("uplink", (uplink.problem, counts | {"waiting": self._unstored()}))
        for name, payload in uplink.take_for_station():
            station.send(name, payload)
        return busy or (station.connected and not self._heard)

    def flush(self, flush_s: float) -> None:
        give_up_at_s = time.monotonic() + flush_s
        while self.turn() and time.monotonic() < give_up_at_s:
            pass
        if self._uplink.expects_server and (waiting := self._unstored()):
            log.warning("The server has not acknowledged %d records.", waiting)

    def _unstored(self) -> int:
        stored_seq, _, last_seq = self._outbox.cursors()
        return last_seq - stored_seq


def run_uplink(link: Link, setup: UplinkSetup, data_dir: Path, flush_s: float) -> None:
    def parent_wants_it(_now_ns: int) -> bool:
        link.receive()
        return not link.closed

    os.nice(5)
    while True:
        # An earlier run's uplink may still be flushing, or the service may be doing the job.
        # Or the disk may not take a first lock file yet, for which the station has its alarm.
        with suppress(UplinkTaken, OSError):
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
