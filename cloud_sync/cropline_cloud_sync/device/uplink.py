"""Publishes the journal's records in order. Nothing counts as sent until it is acknowledged."""

import queue
from typing import Any, Protocol

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from cropline_cloud_sync.protocol import Broker, items_message, status_message, topic

BATCH_RECORDS = 200
KEEPALIVE_S = 15


class Outbox(Protocol):
    def unsent(self, limit: int) -> list[tuple[int, str]]:
        """Return the oldest unsent records, as (sequence number, JSON)."""

    def mark_sent(self, up_to_seq: int) -> None: ...


class Uplink:
    def __init__(self, broker: Broker, station: str, outbox: Outbox) -> None:
        self.problem: str | None = None
        self._broker, self._station, self._outbox = broker, station, outbox
        self._acknowledged: queue.SimpleQueue[int] = queue.SimpleQueue()
        # One message at a time: paho resends it after a reconnect, and the journal is the queue.
        self._in_flight: tuple[int, int] | None = None
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"cropline-{station}")
        if broker.tls:
            client.tls_set()
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        client.will_set(topic(station, "status"), status_message(station, False), 1, retain=True)
        client.on_connect = self._on_connect
        client.on_connect_fail = lambda *_: self._on_failure("can't be reached")
        client.on_disconnect = lambda *_: self._on_failure("dropped the connection")
        client.on_publish = lambda _client, _data, mid, *_: self._acknowledged.put(mid)
        client.reconnect_delay_set(1, 10)
        client.connect_async(broker.host, broker.port, KEEPALIVE_S)
        client.loop_start()

    def pump(self, timeout_s: float) -> bool:
        """Send the next batch, and wait a while for its answer. Return True if records remain."""
        if self._in_flight is None:
            rows = self._outbox.unsent(BATCH_RECORDS)
            if not rows:
                return False
            payload, count = items_message(self._station, (record for _, record in rows))
            message = self._client.publish(topic(self._station, "items"), payload, qos=1)
            self._in_flight = message.mid, rows[count - 1][0]
        if self._answered(self._in_flight[0], timeout_s):
            last_seq, self._in_flight = self._in_flight[1], None
            self._outbox.mark_sent(last_seq)
        return True

    def close(self) -> None:
        if self._client.is_connected():
            # A clean disconnect cancels the will, so say it ourselves.
            self._answered(self._publish_status(False), 1.0)
        self._client.disconnect()
        self._client.loop_stop()

    def _answered(self, mid: int, timeout_s: float) -> bool:
        try:
            while self._acknowledged.get(timeout=timeout_s) != mid:
                pass
        except queue.Empty:
            return False
        return True

    def _publish_status(self, online: bool) -> int:
        payload = status_message(self._station, online)
        return self._client.publish(topic(self._station, "status"), payload, 1, retain=True).mid

    def _on_connect(self, _c: Client, _data: Any, _flags: Any, reason: ReasonCode, _p: Any) -> None:
        self.problem = None
        if reason.is_failure:
            self._on_failure(f"refuses this station ({reason})")
        else:
            self._publish_status(True)

    def _on_failure(self, what: str) -> None:
        self.problem = self.problem or f"broker {self._broker} {what}; records wait in the journal"
