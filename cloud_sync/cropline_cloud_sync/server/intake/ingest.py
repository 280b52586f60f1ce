"""An ingest worker: stores records and samples, and only then acknowledges them."""

from cropline_cloud_sync.protocol import Broker, topic
from cropline_cloud_sync.protocol.connection import Message
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.intake.records import ItemRecord, RecordStore, read_batch
from cropline_cloud_sync.server.intake.samples import (
    NumberedSample,
    is_map,
    is_picture,
    store_sample,
)
from cropline_cloud_sync.server.tables import calendar_s
from cropline_cloud_sync.server.worker import Worker

MOST_RECORDS_A_COMMIT = 5000
TABLE_BY_TOPIC = {"items": "items", "backlog": "items", "periods": "periods"}


class Ingest(Worker):
    def __init__(self, home: Home, broker: Broker) -> None:
        # With PostgreSQL there may be other workers, and the broker deals the messages out.
        share = "$share/cropline/" if home.settings.database and home.settings.broker else ""
        names = *TABLE_BY_TOPIC, "samples"
        super().__init__(home, broker, [share + topic("+", name) for name in names])
        self.stored = self.repeats = 0
        self._records = RecordStore(home.engine)

    def _work(self, messages: list[tuple[str, str, Message]]) -> None:
        # All that has come goes in one commit, so a busier fleet pays no more syncs.
        arrivals, acks = [], []
        batches = [each for each in messages if each[1] in TABLE_BY_TOPIC]
        for number, (station, name, message) in enumerate(batches, 1):
            try:
                batch = read_batch(station, message.payload, calendar_s(), TABLE_BY_TOPIC[name])
                self.dropped["unreadable_records"] += batch.unreadable
                arrivals += batch.arrivals
                acks += [(station, batch.ack)] if batch.ack else []
            except (ValueError, OverflowError):
                self.dropped["malformed"] += 1
            if number == len(batches) or len(arrivals) >= MOST_RECORDS_A_COMMIT:
                new = self._records.store(arrivals)
                items = sum(isinstance(each.record, ItemRecord) for each in arrivals)
                self.stored, self.repeats = self.stored + new, self.repeats + items - new
                for name, ack in acks:
                    self._send(name, "acks", ack.body())
                arrivals, acks = [], []
        for station, name, message in messages:
            if name == "samples":
                self._on_sample(station, message.payload)

    def _on_sample(self, station: str, payload: bytes) -> None:
        try:
            sample = NumberedSample.model_validate_json(payload)
        except ValueError:
            self.dropped["malformed"] += 1
            return
        if is_picture(sample.jpeg) and is_map(sample.defect_map):
            store_sample(self.home, station, sample)
        else:
            self.dropped["malformed"] += 1
        self._send(station, "acks", sample.ack.body())
