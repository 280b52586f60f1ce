"""The journal's running sums, and where to find pictures of each kind of reject."""

import json
import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from cropline_cloud_sync.reporting.sums import Sums, owner_of
from cropline_edge.journal.pages import Row, Table

ROWS_AT_ONCE = 5000
# `tallies` and `stints` are as on the server.
SCHEMA = """
CREATE TABLE IF NOT EXISTS tallies (
    station, simulated, span_s, start_s, key, lot, shift, what,
    amount, measured, diameter_mm, volume_ml,
    PRIMARY KEY (station, simulated, span_s, start_s, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS stints (
    station, simulated, start_s, key, lot, shift, first_s, last_s,
    items, packed, rejected, uninspected,
    PRIMARY KEY (station, simulated, start_s, key)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS examples (
    reason, time_s, seq, station, simulated, lot, shift, PRIMARY KEY (reason, time_s, seq)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS examples_by_seq ON examples (seq);
CREATE TABLE IF NOT EXISTS summed (name TEXT PRIMARY KEY, seq INTEGER NOT NULL);
INSERT OR IGNORE INTO summed VALUES ('items', 0), ('periods', 0);
"""
_AFTER_SUMMED = "FROM {0} WHERE seq > (SELECT seq FROM summed WHERE name = '{0}')"


def unsummed_count(db: sqlite3.Connection) -> int:
    queries = (f"SELECT count(*) {_AFTER_SUMMED.format(table)}" for table in ("items", "periods"))
    return sum(db.execute(query).fetchone()[0] for query in queries)


def sum_up(db: sqlite3.Connection) -> int:
    """Add some of the rows that the sums lack, and return how many. Hold the write lock."""
    rows = _take(db, "items") + _take(db, "periods")
    add(db, rows)
    return len(rows)


def add(db: sqlite3.Connection, rows: Iterable[Row]) -> None:
    sums = Sums()
    examples = [example for row in rows if (example := _gather(sums, row))]
    for statement, values in sums.statements():
        db.executemany(statement, values)
    db.executemany("INSERT OR IGNORE INTO examples VALUES (?, ?, ?, ?, ?, ?, ?)", examples)


def can_sum(row: Row) -> bool:
    """Damage can spoil a key or a value and still leave JSON."""
    try:
        _gather(Sums(), row)
    except (KeyError, ValueError, TypeError, AttributeError, OverflowError):
        return False
    return True


def _gather(sums: Sums, row: Row) -> tuple[Any, ...] | None:
    """Return its row for `examples`, if it is one."""
    record = json.loads(row.record)
    station, time_s = record.get("station", ""), _time_s(record)
    if row.table == "periods":
        sums.add_period(station, record, time_s)
    elif "verdict" in record:  # A sprayer also records the ground.
        outcome = sums.add_item(station, record, time_s)
        if outcome.fate != "sells" and any("picture" in view for view in record.get("views", ())):
            return outcome.reason.key, time_s, row.seq, *owner_of(station, record)
    return None


def _take(db: sqlite3.Connection, table: Table) -> list[Row]:
    query = f"SELECT seq, record {_AFTER_SUMMED.format(table)} ORDER BY seq LIMIT {ROWS_AT_ONCE}"
    if rows := db.execute(query).fetchall():
        db.execute("UPDATE summed SET seq = ? WHERE name = ?", (rows[-1][0], table))
    return [Row(table, *row) for row in rows]


def _time_s(record: dict[str, Any]) -> float:
    time = record.get("time")
    return (datetime.fromisoformat(time) if time else datetime.now(UTC)).timestamp()
