"""The SQLite journal. The station appends to it, and the uplink and the commands read it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from cropline_edge.journal import sums
from cropline_edge.journal.database import FILE_NAME, Database
from cropline_edge.journal.pages import Table

__all__ = ["FILE_NAME", "AlarmRow", "Journal", "damaged_folders"]

DAMAGED_PREFIX = "damaged-journal-"
# A reader that stays in one transaction, as behind a pager, makes the log grow without end.
READ_AT_ONCE = 2000
# Two processes may both be first, so the schema can be applied twice.
# Rows are ordered by `seq`, never by time: a Pi's calendar clock can jump.
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS items (seq INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS items_by_lot ON items (json_extract(record, '$.lot'));
CREATE INDEX IF NOT EXISTS items_by_shift ON items (json_extract(record, '$.shift'));
CREATE TABLE IF NOT EXISTS periods (seq INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS alarms (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, key TEXT NOT NULL, message TEXT
);
CREATE TABLE IF NOT EXISTS samples (seq INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS uplink (
    journal TEXT NOT NULL, sent_seq INTEGER NOT NULL, stored_seq INTEGER NOT NULL,
    stored_period_seq INTEGER NOT NULL
);
INSERT INTO uplink SELECT lower(hex(randomblob(8))), 0, 0, 0
WHERE NOT EXISTS (SELECT * FROM uplink);
CREATE TABLE IF NOT EXISTS pruned (items INTEGER NOT NULL, unstored INTEGER NOT NULL);
INSERT INTO pruned SELECT 0, 0 WHERE NOT EXISTS (SELECT * FROM pruned);
CREATE TABLE IF NOT EXISTS salvage (
    folder, place, last_seq, last_period_seq, summed_seq, summed_period_seq,
    sent_seq, stored_seq, stored_period_seq, left_out
);
{sums.SCHEMA}
"""

AlarmRow = tuple[str, str, str | None]


class Journal:
    """Its methods raise `JournalError`."""

    def __init__(
        self, data_dir: Path, *, synced: bool = True, create: bool = True, wait_s: float = 5.0
    ) -> None:
        """Leave `synced` off for writes that a power cut may undo, and spare the card."""
        self.data_dir = data_dir
        self.file = Database(data_dir, SCHEMA if create else None, synced, wait_s)

    @property
    def id(self) -> str:
        return str(self.query("SELECT journal FROM uplink")[0][0])

    def append(
        self,
        records_json: Iterable[str],
        alarms: Iterable[AlarmRow] = (),
        periods_json: Iterable[str] = (),
    ) -> None:
        with self.file.writing() as db:
            db.executemany("INSERT INTO items VALUES (NULL, ?)", zip(records_json))
            db.executemany("INSERT INTO alarms VALUES (NULL, ?, ?, ?)", alarms)
            db.executemany("INSERT INTO periods VALUES (NULL, ?)", zip(periods_json))
            sums.sum_up(db)

    def unsummed_count(self) -> int:
        """Rows that something other than `append` has added."""
        with self.file.reading() as db:
            return sums.unsummed_count(db)

    def sum_up(self) -> int:
        with self.file.writing() as db:
            return sums.sum_up(db)

    def query(
        self, sql: str, values: Mapping[str, Any] | Sequence[Any] = ()
    ) -> list[tuple[Any, ...]]:
        with self.file.reading() as db:
            return db.execute(sql, values).fetchall()

    def rows(
        self, table: Table | Literal["samples"], after_seq: int, limit: int, *only: str
    ) -> list[tuple[int, str]]:
        """`only` is a label and the name that it must have."""
        wanted = f"AND json_extract(record, '$.{only[0]}') = ?" if only else ""
        rows = self.query(
            f"SELECT seq, iif(json_valid(record), record, NULL) FROM {table} "
            f"WHERE seq > ? {wanted} ORDER BY seq LIMIT {limit}",
            (after_seq, *only[1:]),
        )
        if not all(isinstance(record, str) for _, record in rows):
            raise self.file.damaged("a record is garbled")
        return rows

    def records(self, last: int | None = None) -> Iterator[str]:
        newest = "SELECT seq FROM items ORDER BY seq DESC LIMIT 1 OFFSET ?"
        before = [] if last is None else self.query(newest, [last])
        return self._records(before[0][0] if before else 0)

    def records_of(self, label: Literal["lot", "shift"], name: str) -> Iterator[str]:
        return self._records(0, label, name)

    def check_marks(self) -> None:
        """SQLite reads a row that has become zeros as all null, and reports no damage."""
        for table in "uplink", "pruned", "salvage", "summed":
            if not all(isinstance(row[-1], int) for row in self.query(f"SELECT * FROM {table}")):
                raise self.file.damaged(f"its table {table} is garbled")

    def check_sums(self) -> None:
        """A query would pass over rows that have become zeros, and give a total that is too low."""
        for table in "tallies", "stints":
            if self.query(f"PRAGMA quick_check({table})") != [("ok",)]:
                raise self.file.damaged("its sums are garbled")

    def periods(self) -> list[tuple[int, str]]:
        return self.rows("periods", 0, -1)

    def last_period(self) -> str | None:
        rows = self.rows("periods", self.last_seq("periods") - 1, 1)
        return rows[0][1] if rows else None

    def last_seq(self, table: Table = "items") -> int:
        return int(self.query(f"SELECT ifnull(max(seq), 0) FROM {table}")[0][0])

    def unsent_count(self) -> int:
        return self._count_after("sent_seq")

    def unstored_count(self) -> int:
        return self._count_after("stored_seq")

    def caveats(self) -> list[str]:
        """What a reader should know to be missing."""
        ((pruned, unstored),) = self.query("SELECT * FROM pruned")
        deleted = (
            f"The oldest {pruned:,} records were deleted for lack of room, {unstored:,} of them "
            "with no copy on a server. Reports still count them."
        )
        return [deleted] * bool(pruned) + [
            f"The journal was damaged, so records may be missing. See {folder}."
            for folder in damaged_folders(self.data_dir)[-1:]
        ]

    def close(self) -> None:
        self.file.close()

    def _records(self, after_seq: int, *only: str) -> Iterator[str]:
        last_seq = self.last_seq()
        while after_seq < last_seq and (rows := self.rows("items", after_seq, READ_AT_ONCE, *only)):
            yield from (record for seq, record in rows if seq <= last_seq)
            after_seq = rows[-1][0]

    def _count_after(self, mark: str) -> int:
        after = f"SELECT count(*) FROM items WHERE seq > (SELECT {mark} FROM uplink)"
        return int(self.query(after)[0][0])


def damaged_folders(data_dir: Path) -> list[Path]:
    """Where damaged journals were set aside, oldest first."""
    return sorted(data_dir.glob(DAMAGED_PREFIX + "[0-9]" * 4))
