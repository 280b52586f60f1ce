"""A live tally of the lot. It follows the line over MQTT, as any other client could."""

import json
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from cropline_cloud_sync.protocol import Broker, topic
from cropline_cloud_sync.reporting.outcome import Outcome
from cropline_edge.core.item import Record

STYLE_BY_FATE = {"sells": "green", "rejected": "red", "uninspected": "yellow"}
PLAIN_LINE_EVERY = 20
WAIT_S = 5.0


class Scoreboard:
    def __init__(self, lot_size: int) -> None:
        self.records: dict[str, Record] = {}
        self._lot_size = lot_size
        self._console = Console(stderr=True)
        self._complete = threading.Event()

    @contextmanager
    def following(self, broker: Broker, station: str) -> Iterator[None]:
        subscribed = threading.Event()
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe(topic(station, "items"), qos=1)  # type: ignore[assignment]
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _data, message: self._add(message)
        client.connect(broker.host, broker.port)
        client.loop_start()
        try:
            subscribed.wait(WAIT_S)
            with Live(console=self._console, get_renderable=self._table):
                yield
                self._complete.wait(1.0)
            if not self._console.is_terminal:
                self._console.line()  # Only on a terminal does the table end its last line.
        finally:
            client.disconnect()
            client.loop_stop()

    def _add(self, message: MQTTMessage) -> None:
        for record in json.loads(message.payload)["items"]:
            self.records[record["id"]] = record
            if not self._console.is_terminal and len(self.records) % PLAIN_LINE_EVERY == 0:
                tally = ", ".join(f"{count} {name}" for name, count, _ in self._tally())
                self._console.out(f"{len(self.records)} of {self._lot_size}: {tally}")
        if len(self.records) >= self._lot_size:
            self._complete.set()

    def _tally(self) -> list[tuple[str, int, str]]:
        """The name, count and style of each grade, the best first."""
        outcomes = map(Outcome.of, list(self.records.values()))
        tally = Counter(
            (o.rank is None, o.rank, o.grade + f" ({o.cause})" * bool(o.cause), o.fate)
            for o in outcomes
        )
        return [(name, n, STYLE_BY_FATE[fate]) for (*_, name, fate), n in sorted(tally.items())]

    def _table(self) -> Table:
        table = Table.grid(padding=(0, 2))
        for name, count, style in [("sorted", len(self.records), "blue"), *self._tally()]:
            bar = ProgressBar(self._lot_size, count, 40, complete_style=style, finished_style=style)
            table.add_row(name, str(count), bar)
        return table
