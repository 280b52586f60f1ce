"""One MQTT connection that keeps itself up. Its callbacks only queue, so none can kill it."""

import contextlib
import json
import queue
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from cropline_cloud_sync.protocol import FORMAT, MAX_MESSAGE_BYTES, Broker
from cropline_cloud_sync.protocol.rate import RateLimit
from cropline_models.errors import InputError

KEEPALIVE_S = 15
MAX_WAITING_EVENTS = 2000
# A full queue holds the broker back for this long, and then the event is dropped and counted.
QUEUE_WAIT_S = 2.0
# These are said again, or superseded. Records are never dropped for their rate, only held back.
RATE_LIMITED = ("status", "health", "profile", "preview", "commands")
MAX_MESSAGES_A_SECOND = 100
PROTOCOL_BY_VERSION = {"3.1.1": MQTTProtocolVersion.MQTTv311, "5": MQTTProtocolVersion.MQTTv5}


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool


class Published(NamedTuple):
    """The broker's answer to a message. Only MQTT 5 can say that it was refused."""

    mid: int
    refusal: str | None


class Subscribed:
    """The connection is up, perhaps again, and listening."""


Event = Message | Published | Subscribed


class Presence(NamedTuple):
    """A retained message that says whether this client is online."""

    topic: str
    fields: dict[str, str]

    def payload(self, online: bool) -> bytes:
        return json.dumps({"format": FORMAT, **self.fields, "online": online}).encode()


def tls_context(broker: Broker) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
        if broker.cert_file:
            context.load_cert_chain(broker.cert_file, broker.key_file, password="")
    except OSError as error:
        files = ", ".join(str(f) for f in (broker.ca_file, broker.cert_file, broker.key_file) if f)
        raise InputError(
            f"can't use {files} for TLS: {error.strerror}. Name PEM files with no passphrase."
        ) from None
    return context


class Connection:
    def __init__(
        self, broker: Broker, client_id: str, topics: Sequence[str], presence: Presence | None
    ) -> None:
        self.problem: str | None = None
        self.dropped: Counter[str] = Counter()
        self._broker, self._topics, self._presence = broker, topics, presence
        self._events: queue.Queue[Event] = queue.Queue(MAX_WAITING_EVENTS)
        self._rate = RateLimit(MAX_MESSAGES_A_SECOND)
        self._closing = threading.Event()
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=PROTOCOL_BY_VERSION[broker.version]
        )
        if broker.tls:
            client.tls_set_context(tls_context(broker))
        self.use_account(broker)
        if presence:
            client.will_set(presence.topic, presence.payload(False), 1, retain=True)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_publish = self._on_publish
        unreachable = "can't be reached" + ", or a certificate is not trusted" * broker.tls
        client.on_connect_fail = lambda *_: self._on_failure(unreachable)
        client.on_disconnect = lambda *_: self._on_failure("dropped the connection")
        client.reconnect_delay_set(1, 4)
        client.connect_async(broker.host, broker.port, KEEPALIVE_S)
        client.loop_start()

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    def use_account(self, broker: Broker) -> None:
        """From the next attempt to connect."""
        if broker.username:
            self._client.username_pw_set(broker.username, broker.password)

    def publish(self, topic: str, payload: bytes, *, qos: int = 0, retain: bool = False) -> int:
        """Return the message's number. With QoS 0 it is dropped while the broker is away."""
        if len(payload) > MAX_MESSAGE_BYTES:  # A broker may hang up on it, again and again.
            self.dropped["oversized"] += 1
            return 0
        return self._client.publish(topic, payload, qos, retain).mid

    def announce(self) -> None:
        if self._presence and self.connected:
            self._client.publish(self._presence.topic, self._presence.payload(True), 1, True)

    def events(self, timeout_s: float, most: int = 500) -> list[Event]:
        """Wait for an event, and return those that have come."""
        events: list[Event] = []
        with contextlib.suppress(queue.Empty):
            events.append(self._events.get(timeout=timeout_s))
            while len(events) < most:
                events.append(self._events.get_nowait())
        return events

    def close(self) -> None:
        self._closing.set()
        if self._presence and self.connected:
            # A clean disconnect cancels the will, so say it ourselves.
            goodbye = self._presence.payload(False)
            with contextlib.suppress(RuntimeError):
                self._client.publish(self._presence.topic, goodbye, 1, True).wait_for_publish(1.0)
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(self, _c: Client, _data: Any, _flags: Any, reason: ReasonCode, _p: Any) -> None:
        self.problem = None
        if reason.is_failure:
            self._on_failure(f"refuses this account ({reason})")
            return
        # Otherwise each small message waits 40 ms for TCP's acknowledgement of the one before.
        if isinstance(connected := self._client.socket(), socket.socket):
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._client.subscribe([(topic, 1) for topic in self._topics])

    def _on_subscribe(self, *_: Any) -> None:
        self.announce()
        self._put(Subscribed())

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if len(message.payload) > MAX_MESSAGE_BYTES:
            self.dropped["oversized"] += 1
            return
        try:
            topic = message.topic
        except UnicodeDecodeError:
            self.dropped["malformed"] += 1
            return
        is_limited = topic.rpartition("/")[2] in RATE_LIMITED
        if is_limited and not self._rate.admits(topic, time.monotonic()):
            self.dropped["too_frequent"] += 1
        else:
            self._put(Message(topic, bytes(message.payload), message.retain))

    def _on_publish(self, _c: Client, _data: Any, mid: int, reason: ReasonCode, _p: Any) -> None:
        self._put(Published(mid, str(reason) if reason.is_failure else None))

    def _put(self, event: Event) -> None:
        try:
            self._events.put(event, not self._closing.is_set(), QUEUE_WAIT_S)
        except queue.Full:
            self.dropped["overflow"] += 1

    def _on_failure(self, what: str) -> None:
        self.problem = self.problem or f"broker {self._broker} {what}"
