"""Stores each record once, and keeps the sums that pages are drawn from."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, NamedTuple

import sqlalchemy as sa
from pydantic import Field, ValidationError
from pydantic_core import from_json, to_json

from cropline_cloud_sync.protocol.batches import Ack
from cropline_cloud_sync.protocol.messages import Body, Count, Sentence, Text, Versioned
from cropline_cloud_sync.reporting.sums import Sums
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import id_for, upsert
from cropline_cloud_sync.server.ground import GroundRecord, store_strips

# A smaller difference between the clocks is taken for delay on the way.
CLOCK_SLACK_S = 60.0

Channel = Annotated[float, Field(ge=0, le=255)]
Figure = Annotated[float, Field(ge=-1e12, le=1e12)]


class ViewRecord(Body):
    camera: Text | None = None
    score: float | None = None
    problem: Text | None = None


class ItemRecord(Body):
    """The little that the server reads of a record. All of it is stored."""

    id: Text | Count
    time: datetime | None = None
    simulated: bool = False
    shadow: bool = False
    lot: Text | None = None
    shift: Text | None = None
    recipe: Text | None = None
    recipe_version: Text | None = None
    verdict: Text = "uninspected"
    grade: Text | None = None
    rank: Count | None = None
    sells: bool | None = None
    size: Text | None = None
    rule: Text | None = None
    measures: dict[str, Figure] = Field(default_factory=dict)
    outlet: Text | None = None
    planned_outlet: Text | None = None
    label: Text | None = None
    reason: Text | None = None
    score: float | None = None
    late: bool = False
    colour: tuple[Channel, Channel, Channel] | None = None
    views: list[ViewRecord] = Field(default_factory=list)

    @property
    def cause(self) -> str:
        return "" if self.verdict == "pass" else self.reason or self.label or ""


class Period(Body):
    id: Text
    time: datetime
    simulated: bool = False
    seconds: float = Field(ge=0, le=1e10)
    state: Text
    cause: Sentence | None = None
    records_lost: Count = 0
    lot: Text | None = None
    shift: Text | None = None


def read_record(fields: Any) -> ItemRecord | None:
    """A value that makes no sense costs only itself. Without an id there is no record."""
    try:
        return ItemRecord.model_validate(fields)
    except ValidationError as error:
        faulty = {details["loc"][0] if details["loc"] else "id" for details in error.errors()}
        if "id" in faulty:
            return None
        return ItemRecord.model_validate({k: v for k, v in fields.items() if k not in faulty})


class _Envelope(Versioned):
    journal: Text | None = None
    first: Count = 0
    last: Count = 0
    sent: datetime | None = None


class Arrival(NamedTuple):
    station: str
    record: ItemRecord | Period | GroundRecord
    time_s: float
    text: str


class Batch(NamedTuple):
    arrivals: list[Arrival]
    unreadable: int
    ack: Ack | None


def read_batch(station: str, payload: bytes, now_s: float, table: str = "items") -> Batch:
    """Raise `ValueError` if it is no batch. The topic names the station, whatever records say."""
    envelope = _Envelope.model_validate(message := from_json(payload))
    if not isinstance(rows := message.get(table), list):
        raise ValueError(f"it has no {table}")
    offset_s = now_s - envelope.sent.timestamp() if envelope.sent else 0.0
    offset_s *= abs(offset_s) > CLOCK_SLACK_S
    arrivals = []
    for fields in rows:
        if isinstance(fields, dict) and fields.get("kind") == "ground":
            with suppress(ValidationError):
                arrivals.append(Arrival(station, GroundRecord.model_validate(fields), now_s, ""))
        elif record := read_record(fields) if table == "items" else _read_period(fields):
            time_s = record.time.timestamp() + offset_s if record.time else now_s
            text = to_json(fields, inf_nan_mode="null").decode()
            arrivals.append(Arrival(station, record, min(max(time_s, 0.0), now_s), text))
    journal = envelope.journal
    ack = Ack(journal, table, envelope.first, envelope.last) if journal else None
    return Batch(arrivals, len(rows) - len(arrivals), ack)


def _read_period(fields: Any) -> Period | None:
    with suppress(ValidationError):
        return Period.model_validate(fields)
    return None


class RecordStore:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._station_ids: dict[tuple[str, bool], int] = {}

    def store(self, arrivals: list[Arrival]) -> int:
        """Commit, and return how many items were new."""
        if not arrivals:
            return 0
        placed = [(self._station_id(each), each) for each in arrivals]
        ground = [(n, each.record) for n, each in placed if isinstance(each.record, GroundRecord)]
        with self._engine.begin() as db:
            if ground:
                store_strips(db, ground)
            items = _insert_new(db, t.items, placed, ItemRecord)
            periods = _insert_new(db, t.periods, placed, Period)
            if items:
                _add_to_counts(db, items)
            sums = Sums()
            for add, new in (sums.add_item, items), (sums.add_period, periods):
                for _, each in new:
                    add(each.station, vars(each.record), each.time_s)
            for statement, rows in sums.statements():
                db.execute(sa.text(statement), rows)
        return len(items)

    def _station_id(self, arrival: Arrival) -> int:
        key = arrival.station, arrival.record.simulated
        if key not in self._station_ids:
            with self._engine.begin() as db:
                station_id = id_for(db, t.stations, *key)
            self._station_ids[key] = station_id
        return self._station_ids[key]


def _insert_new(
    db: sa.Connection, table: sa.Table, placed: list[tuple[int, Arrival]], kind: type
) -> list[tuple[int, Arrival]]:
    """Store the records of this kind, and return those that were not there yet."""
    by_key = {(n, str(each.record.id)): each for n, each in placed if type(each.record) is kind}
    if not by_key:
        return []
    # Workers take their locks in one order, so they can't deadlock.
    rows = [
        {"station_id": station_id, "key": key, "time_s": each.time_s, "record": each.text}
        for (station_id, key), each in sorted(by_key.items())
    ]
    insert = upsert(db, table).on_conflict_do_nothing()
    new = db.execute(insert.returning(table.c.station_id, table.c.key), rows)
    return [(station_id, by_key[station_id, key]) for station_id, key in new]


def _add_to_counts(db: sa.Connection, new: list[tuple[int, Arrival]]) -> None:
    sums: defaultdict[tuple[Any, ...], list[tuple[float, ...]]] = defaultdict(list)
    for station_id, (_, record, time_s, _) in new:
        assert isinstance(record, ItemRecord)
        values = (1, record.late, record.colour is not None, *(record.colour or (0, 0, 0)))
        kind = record.verdict, record.cause
        for span_s in (t.FINE_S, t.COARSE_S, t.EVER):
            start_s = span_s and int(time_s // span_s * span_s)
            sums[station_id, span_s, start_s, *kind].append(values)
    keys = [column.name for column in t.counts.primary_key]
    rows = [
        dict(zip((*keys, *t.SUMMED), (*key, *map(sum, zip(*sums[key], strict=True))), strict=True))
        for key in sorted(sums)
    ]
    insert = upsert(db, t.counts)
    added = {name: t.counts.c[name] + insert.excluded[name] for name in t.SUMMED}
    db.execute(insert.on_conflict_do_update(index_elements=keys, set_=added), rows)
