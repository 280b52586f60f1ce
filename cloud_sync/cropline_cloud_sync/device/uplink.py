"""The station's connection. Records go out live once, and again until the server has them.

A broker's acknowledgement only moves the live stream on. What the server has not acknowledged is
repeated on a topic of its own, so that plain clients don't see it twice.
"""

import json
import time
from collections import Counter
from typing import NamedTuple, Protocol

from cropline_cloud_sync.device.home_assistant import discovery_messages
from cropline_cloud_sync.protocol import SERVER_TOPIC, TO_STATION, Broker, topic
from cropline_cloud_sync.protocol.batches import Ack, items_message, numbered, parse_ack
from cropline_cloud_sync.protocol.connection import Connection, Message, Presence, Published
from cropline_cloud_sync.protocol.signing import Forged, parse_public_key, unseal

BATCH_RECORDS = 200
SAMPLES_AT_ONCE = 8
RESEND_AFTER_S = 3.0
MAX_RESEND_AFTER_S = 60.0
# A retained announcement from a server has come by then, if there is one.
ANNOUNCEMENT_S = 1.0
SERVER_SILENT_S = 30.0
# The server may have missed the profile while its database was away.
REPEAT_PROFILE_EVERY_S = 60.0
MAX_ACKS_AHEAD = 10_000


class Outbox(Protocol):
    id: str

    def cursors(self) -> tuple[int, int, int]:
        """The last sequence numbers that the server has, the broker has, and the journal has."""

    def after(self, seq: int, limit: int) -> list[tuple[int, str]]:
        """Give none while the journal can't be read."""

    def save(self) -> None:
        """Put the marks on disk, if that takes them."""

    def mark_sent(self, up_to_seq: int) -> None: ...
    def mark_stored(self, up_to_seq: int) -> None: ...
    def unstored_periods(self, limit: int) -> list[tuple[int, str]]: ...
    def mark_periods_stored(self, up_to_seq: int) -> None: ...
    def samples(self, limit: int) -> list[tuple[int, str]]: ...
    def remove_sample(self, seq: int) -> None: ...


class UplinkSetup(NamedTuple):
    broker: Broker
    station: str
    server_key: str | None = None
    home_assistant: bool = False


class _Resend:
    """When to repeat what has no answer. It backs off, so a slow link is not flooded."""

    def __init__(self) -> None:
        self._wait_s = RESEND_AFTER_S
        self._at_s = 0.0

    def due(self, now_s: float) -> bool:
        if now_s < self._at_s:
            return False
        self._at_s = now_s + self._wait_s
        self._wait_s = min(2 * self._wait_s, MAX_RESEND_AFTER_S)
        return True

    def restart(self, at_s: float) -> None:
        self._wait_s, self._at_s = RESEND_AFTER_S, at_s


class Uplink:
    def __init__(self, setup: UplinkSetup, outbox: Outbox) -> None:
        station = setup.station
        self._setup, self._outbox = setup, outbox
        self._key = parse_public_key(setup.server_key) if setup.server_key else None
        self._name_by_topic = {topic(station, name): name for name in TO_STATION}
        self._for_station: list[tuple[str, bytes]] = []
        self._retained: dict[str, bytes] = {}
        self._repeat_at_s = 0.0
        self._refusal: str | None = None
        self._subscribed_at_s: float | None = None
        self._server_online: bool | None = None
        self._answered_at_s = time.monotonic()
        self._forged_acks = False
        # One message at a time: paho resends it after a reconnect, and the journal is the queue.
        self._in_flight: tuple[int, int] | None = None
        self._live_at_s = 0.0
        self._acks_ahead: list[Ack] = []
        self._backlog, self._backlog_last_seq = _Resend(), 0
        self._periods, self._periods_out = _Resend(), (0, -1)
        self._samples, self._samples_out = _Resend(), set[int]()
        self._connection = Connection(
            setup.broker,
            f"cropline-{station}",
            [SERVER_TOPIC, *self._name_by_topic],
            Presence(topic(station, "status"), {"station": station}),
        )
        self.dropped: Counter[str] = self._connection.dropped

    @property
    def expects_server(self) -> bool:
        return bool(self._key) or self._server_online is not None

    @property
    def problem(self) -> str | None:
        problem = self._connection.problem or self._refusal
        if not problem and self._forged_acks:
            problem = "the server signs with another key than mqtt.server_key"
        silent = time.monotonic() - self._answered_at_s > SERVER_SILENT_S
        if not problem and silent and self.expects_server:
            problem = "the server acknowledges nothing"
        return problem and f"{problem}; records wait in the journal"

    def pump(self, timeout_s: float) -> bool:
        """Send what is due, and wait a while for answers. Return True if work remains."""
        stored_seq, sent_seq, last_seq = self._outbox.cursors()
        now_s = time.monotonic()
        if stored_seq >= last_seq:
            self._answered_at_s = now_s
        if stored_seq >= sent_seq:
            self._backlog.restart(now_s + RESEND_AFTER_S)
        samples = self._outbox.samples(SAMPLES_AT_ONCE) if self._server_online else []
        periods = self._outbox.unstored_periods(BATCH_RECORDS) if self._server_online else []
        if self._subscribed_at_s is not None and self._connection.connected:
            if now_s >= self._repeat_at_s:
                self._repeat_at_s = now_s + REPEAT_PROFILE_EVERY_S
                for name, payload in list(self._retained.items()):
                    self.relay(name, payload)
            if sent_seq < last_seq and self._in_flight is None and now_s >= self._live_at_s:
                self._in_flight = self._send_items("items", sent_seq, qos=1)
            if self._server_online and stored_seq < sent_seq and self._backlog.due(now_s):
                _, self._backlog_last_seq = self._send_items("backlog", stored_seq, qos=0) or (0, 0)
            if periods and self._periods.due(now_s):
                self._send_periods(periods)
            if last_seq - stored_seq < BATCH_RECORDS:  # Pictures wait for records.
                self._send_samples(samples, now_s)
        for event in self._connection.events(timeout_s):
            if isinstance(event, Message):
                self._on_message(event)
            elif isinstance(event, Published):
                self._on_published(event)
            else:
                self._on_subscribed()
        self._outbox.save()
        if self.expects_server:
            return min(sent_seq, stored_seq) < last_seq or bool(samples or periods)
        listened_s = now_s - (self._subscribed_at_s or now_s)
        return sent_seq < last_seq or (stored_seq < last_seq and listened_s < ANNOUNCEMENT_S)

    def relay(self, name: str, payload: bytes) -> None:
        """Publish for the station. None of it is worth keeping through an outage but the last."""
        retain = name == "profile"
        if retain:
            self._retained[name] = payload
        self._connection.publish(topic(self._setup.station, name), payload, retain=retain)

    def take_for_station(self) -> list[tuple[str, bytes]]:
        """Commands and chunks of models, unchecked, by the name of their topic."""
        taken, self._for_station = self._for_station, []
        return taken

    def close(self) -> None:
        self._connection.close()

    def _send_items(self, name: str, after_seq: int, qos: int) -> tuple[int, int] | None:
        station, rows = self._setup.station, self._outbox.after(after_seq, BATCH_RECORDS)
        if not rows:
            return None
        payload, last_seq = items_message(station, self._outbox.id, rows)
        return self._connection.publish(topic(station, name), payload, qos=qos), last_seq

    def _send_periods(self, rows: list[tuple[int, str]]) -> None:
        """They are few, so each batch waits for the answer to the one before."""
        payload, last_seq = items_message(self._setup.station, self._outbox.id, rows, "periods")
        self._periods_out = rows[0][0], last_seq
        self.relay("periods", payload)

    def _send_samples(self, samples: list[tuple[int, str]], now_s: float) -> None:
        self._samples_out &= {seq for seq, _ in samples}
        if not self._samples_out:
            self._samples.restart(now_s + RESEND_AFTER_S)
        elif self._samples.due(now_s):
            self._samples_out.clear()
        for seq, message in samples:
            if seq not in self._samples_out:
                self._samples_out.add(seq)
                self.relay("samples", numbered(message, self._outbox.id, seq))

    def _on_subscribed(self) -> None:
        self._subscribed_at_s = self._repeat_at_s = time.monotonic()
        if self._setup.home_assistant:
            for where, payload in discovery_messages(self._setup.station):
                self._connection.publish(where, payload, retain=True)

    def _on_published(self, answer: Published) -> None:
        if self._in_flight is None or answer.mid != self._in_flight[0]:
            return
        last_seq, self._in_flight = self._in_flight[1], None
        self._refusal = answer.refusal and f"the broker refuses its topics ({answer.refusal})"
        if answer.refusal:
            self._live_at_s = time.monotonic() + RESEND_AFTER_S
        else:
            self._outbox.mark_sent(last_seq)

    def _on_message(self, message: Message) -> None:
        name = self._name_by_topic.get(message.topic)
        try:
            if message.topic == SERVER_TOPIC:
                self._server_online = json.loads(message.payload)["online"] is True
                for resend in self._backlog, self._periods, self._samples:
                    resend.restart(0.0)
            elif name and message.retained:
                self.dropped["retained"] += 1
            elif name == "acks":
                self._on_ack(parse_ack(unseal(self._key, message.topic, message.payload)))
            elif name:
                self._for_station.append((name, message.payload))
        except Forged:
            self._forged_acks = True
            self.dropped["forged"] += 1
        except (ValueError, KeyError, TypeError, RecursionError):
            self.dropped["malformed"] += 1

    def _on_ack(self, ack: Ack) -> None:
        stored_seq, _, last_seq = self._outbox.cursors()
        if ack.journal != self._outbox.id:
            return
        now_s = time.monotonic()
        self._server_online, self._forged_acks = True, False
        if ack.table == "samples" and ack.last in self._samples_out:
            self._outbox.remove_sample(ack.last)
            self._samples.restart(now_s + RESEND_AFTER_S)
        first_seq, sent_seq = self._periods_out
        if ack.table == "periods" and ack.first == first_seq <= ack.last <= sent_seq:
            self._outbox.mark_periods_stored(ack.last)
            self._periods_out = 0, -1
            self._periods.restart(now_s)
        if ack.table != "items" or ack.last > last_seq:
            return
        # Batches can be lost, or stored out of order by several workers. Only a whole run counts.
        reached_seq, ahead = stored_seq, list[Ack]()
        for each in sorted([*self._acks_ahead, ack]):
            if each.first <= reached_seq + 1:
                reached_seq = max(reached_seq, each.last)
            elif len(ahead) < MAX_ACKS_AHEAD:
                ahead.append(each)
        self._acks_ahead = ahead
        if reached_seq > stored_seq:
            self._outbox.mark_stored(reached_seq)
            self._answered_at_s = now_s
            catching_up = ack.last == self._backlog_last_seq
            self._backlog.restart(now_s if catching_up else now_s + RESEND_AFTER_S)
