"""The running sums that reports are made from. The SQL suits both SQLite and PostgreSQL.

`tallies` counts each outcome, and the seconds in each state, by the minute and by the hour.
`stints` has a row for each hour that a station worked on a lot and shift. It is their index.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from cropline_cloud_sync.reporting.outcome import Outcome, digest

MINUTE_S, HOUR_S = 60, 3600
# A station that was off for longer was out of use, or its clock jumped.
LONGEST_DOWN_S = 24 * HOUR_S
TALLIED = ("amount", "measured", "diameter_mm", "volume_ml")
COUNTED = ("items", "packed", "rejected", "uninspected")

Row = dict[str, Any]


class Owner(NamedTuple):
    station: str
    simulated: bool
    lot: str
    shift: str


class State(NamedTuple):
    state: str
    cause: str | None


# Its amount is of records that a station had to drop, not of seconds.
RECORDS_LOST = State("records-lost", None)


@dataclass(slots=True)
class Tally:
    amount: float = 0.0
    """Items, or seconds."""
    measured: float = 0.0
    diameter_mm: float = 0.0
    volume_ml: float = 0.0

    def add(self, amount: float, measured: float, diameter_mm: float, volume_ml: float) -> None:
        self.amount += amount
        self.measured += measured
        self.diameter_mm += diameter_mm
        self.volume_ml += volume_ml

    def values(self) -> tuple[float, float, float, float]:
        return self.amount, self.measured, self.diameter_mm, self.volume_ml


def encode(what: Outcome | State) -> str:
    return json.dumps([isinstance(what, State), *what], separators=(",", ":"))


def decode(text: str) -> Outcome | State:
    is_state, *values = json.loads(text)
    return State(*values) if is_state else Outcome(*values)


def floor_to(time_s: float, span_s: int) -> int:
    return int(time_s // span_s) * span_s


def _upsert(table: str, key: tuple[str, ...], more: tuple[str, ...], **changes: str) -> str:
    columns = (*key, *more, *changes)
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)}) "
        f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET "
    ) + ", ".join(
        f"{name} = " + change.format(old=f"{table}.{name}", new=f"excluded.{name}")
        for name, change in changes.items()
    )


_ADD_TALLY = _upsert(
    "tallies",
    ("station", "simulated", "span_s", "start_s", "key"),
    ("lot", "shift", "what"),
    **dict.fromkeys(TALLIED, "{old} + {new}"),
)
_ADD_STINT = _upsert(
    "stints",
    ("station", "simulated", "start_s", "key"),
    ("lot", "shift"),
    first_s="CASE WHEN {new} < {old} THEN {new} ELSE {old} END",
    last_s="CASE WHEN {new} > {old} THEN {new} ELSE {old} END",
    **dict.fromkeys(COUNTED, "{old} + {new}"),
)


class Sums:
    """Gathers new records. Run its statements in the transaction that stores them."""

    def __init__(self) -> None:
        self._minutes: defaultdict[tuple[Owner, int, Outcome | State], Tally] = defaultdict(Tally)
        self._stints: dict[tuple[Owner, int], Row] = {}

    def add_item(self, station: str, record: Mapping[str, Any], time_s: float) -> Outcome:
        owner, outcome = owner_of(station, record), Outcome.of(record)
        measures = record.get("measures") or {}
        diameter_mm = measures.get("diameter_mm") or 0.0
        self._minutes[owner, floor_to(time_s, MINUTE_S), outcome].add(
            1, diameter_mm > 0, diameter_mm, measures.get("volume_ml") or 0.0
        )
        stint = self._stint(owner, time_s)
        stint["items"] += 1
        if outcome.fate != "sells":
            stint[outcome.fate] += 1
        stint["packed"] += outcome.packed
        return outcome

    def add_period(self, station: str, period: Mapping[str, Any], start_s: float) -> None:
        if period["seconds"] > LONGEST_DOWN_S:
            return
        owner, state = owner_of(station, period), State(period["state"], period.get("cause"))
        end_s = start_s + period["seconds"]
        if lost := period.get("records_lost"):
            self._minutes[owner, floor_to(start_s, MINUTE_S), RECORDS_LOST].amount += lost
        while start_s < end_s:
            minute_s = floor_to(start_s, MINUTE_S)
            until_s = min(minute_s + MINUTE_S, end_s)
            self._minutes[owner, minute_s, state].amount += until_s - start_s
            if state.state != "off":  # A shift that nobody ended must not last through the night.
                self._stint(owner, start_s)
                self._stint(owner, min(until_s, minute_s + MINUTE_S - 0.001))
            start_s = until_s

    def statements(self) -> Iterator[tuple[str, list[Row]]]:
        tallies: defaultdict[tuple[Owner, int, int, Outcome | State], Tally] = defaultdict(Tally)
        for (owner, minute_s, what), tally in self._minutes.items():
            tallies[owner, MINUTE_S, minute_s, what] = tally
            tallies[owner, HOUR_S, floor_to(minute_s, HOUR_S), what].add(*tally.values())
        texts = {what: encode(what) for what in {key[-1] for key in tallies}}
        rows = [
            _row(owner, start_s, texts[what])
            | {"span_s": span_s, "what": texts[what]}
            | dict(zip(TALLIED, tally.values(), strict=True))
            for (owner, span_s, start_s, what), tally in tallies.items()
        ]
        for statement, each in (_ADD_TALLY, rows), (_ADD_STINT, list(self._stints.values())):
            if each:  # Workers take their locks in one order, so they can't deadlock.
                yield statement, sorted(each, key=_place)

    def _stint(self, owner: Owner, time_s: float) -> Row:
        key = owner, floor_to(time_s, HOUR_S)
        if (stint := self._stints.get(key)) is None:
            stint = _row(*key) | dict.fromkeys(COUNTED, 0) | {"first_s": time_s, "last_s": time_s}
            self._stints[key] = stint
        stint["first_s"] = min(stint["first_s"], time_s)
        stint["last_s"] = max(stint["last_s"], time_s)
        return stint


def owner_of(station: str, record: Mapping[str, Any]) -> Owner:
    get = record.get
    return Owner(station, bool(get("simulated")), get("lot") or "", get("shift") or "")


def _row(owner: Owner, start_s: int, what: str = "") -> Row:
    return owner._asdict() | {"start_s": start_s, "key": digest((owner.lot, owner.shift, what))}


def _place(row: Row) -> tuple[Any, ...]:
    return row["station"], row["simulated"], row.get("span_s", 0), row["start_s"], row["key"]
