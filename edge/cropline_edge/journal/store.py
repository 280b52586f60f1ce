"""The SQLite journal. The station appends to it, and the uplink reads it."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from cropline_edge.journal import sums
from cropline_models.errors import InputError

FORMAT = 1
FILE_NAME = "journal.db"
MAX_WAITING_SAMPLES = 3000
# The station and the uplink may both be first, so the schema can be applied twice.
# Rows are ordered by `seq`, never by time: a Pi's calendar clock can jump.
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS items (seq INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS items_by_lot ON items (json_extract(record, '$.lot'));
CREATE INDEX IF NOT EXISTS items_by_shift ON items (json_extract(record, '$.shift'));
CREATE TABLE IF NOT EXISTS periods (seq INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS alarms (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, key TEXT NOT NULL, message TEXT
);
CREATE TABLE IF NOT EXISTS samples (seq INTEGER PRIMARY KEY AUTOINCREMENT, message TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS uplink (
    journal TEXT NOT NULL, sent_seq INTEGER NOT NULL, stored_seq INTEGER NOT NULL,
    stored_period_seq INTEGER NOT NULL
);
INSERT INTO uplink SELECT lower(hex(randomblob(8))), 0, 0, 0
WHERE NOT EXISTS (SELECT * FROM uplink);
{sums.SCHEMA}
PRAGMA user_version = {FORMAT};
COMMIT;
"""

AlarmRow = tuple[str, str, str | None]


class Journal:
    def __init__(self, data_dir: Path, *, synced: bool = True) -> None:
        """Leave `synced` off for writes that a power cut may undo, and spare the card."""
        self.data_dir, path = data_dir, data_dir / FILE_NAME
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            try:
                self._prepare(path, synced)
            except BaseException:
                self._db.close()
                raise
        except sqlite3.Error as error:
            raise InputError(
                f"can't use the journal {path}: {error}. Check the disk and its permissions. "
                "If the file is damaged, move it aside and a new one is started."
            ) from None

    def _prepare(self, path: Path, synced: bool) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer cropline. Upgrade.")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute(f"PRAGMA synchronous = {'FULL' if synced else 'NORMAL'}")
        if version == 0:
            self._db.executescript(SCHEMA)
        self.id: str = self._db.execute("SELECT journal FROM uplink").fetchone()[0]

    def append(
        self,
        records_json: Iterable[str],
        alarms: Iterable[AlarmRow] = (),
        periods_json: Iterable[str] = (),
    ) -> None:
        with self._db:
            self._db.executemany("INSERT INTO items VALUES (NULL, ?)", zip(records_json))
            self._db.executemany("INSERT INTO alarms VALUES (NULL, ?, ?, ?)", alarms)
            self._db.executemany("INSERT INTO periods VALUES (NULL, ?)", zip(periods_json))
            sums.sum_up(self._db)

    def unsummed_count(self) -> int:
        """Rows that something other than `append` has added."""
        return sums.unsummed_count(self._db)

    def sum_up(self) -> int:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            return sums.sum_up(self._db)

    def query(self, sql: str, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        return self._db.execute(sql, values).fetchall()

    def records(self, last: int | None = None) -> Iterator[str]:
        query = "SELECT record FROM items WHERE seq > ifnull((SELECT max(seq) FROM items) - ?, 0)"
        return (record for (record,) in self._db.execute(f"{query} ORDER BY seq", (last,)))

    def records_of(self, label: Literal["lot", "shift"], name: str) -> Iterator[str]:
        query = f"SELECT record FROM items WHERE json_extract(record, '$.{label}') = ? ORDER BY seq"
        return (record for (record,) in self._db.execute(query, (name,)))

    def periods(self, after_seq: int = 0, limit: int = -1) -> list[tuple[int, str]]:
        query = "SELECT * FROM periods WHERE seq > ? ORDER BY seq LIMIT ?"
        return self._db.execute(query, (after_seq, limit)).fetchall()

    def last_period(self) -> str | None:
        rows = self._db.execute("SELECT record FROM periods ORDER BY seq DESC LIMIT 1")
        return next((record for (record,) in rows.fetchall()), None)

    def after(self, seq: int, limit: int) -> list[tuple[int, str]]:
        query = "SELECT * FROM items WHERE seq > ? ORDER BY seq LIMIT ?"
        return self._db.execute(query, (seq, limit)).fetchall()

    def cursors(self) -> tuple[int, int, int]:
        """The last sequence numbers that the server has, the broker has, and the journal has."""
        query = "SELECT stored_seq, sent_seq, (SELECT ifnull(max(seq), 0) FROM items) FROM uplink"
        stored_seq, sent_seq, last_seq = self._db.execute(query).fetchone()
        return stored_seq, sent_seq, last_seq

    def unsent_count(self) -> int:
        _, sent_seq, last_seq = self.cursors()
        return last_seq - sent_seq

    def unstored_count(self) -> int:
        stored_seq, _, last_seq = self.cursors()
        return last_seq - stored_seq

    def mark_sent(self, up_to_seq: int) -> None:
        self._write("UPDATE uplink SET sent_seq = ?", up_to_seq)

    def mark_stored(self, up_to_seq: int) -> None:
        self._write("UPDATE uplink SET stored_seq = ?", up_to_seq)

    def unstored_periods(self, limit: int) -> list[tuple[int, str]]:
        (stored_seq,) = self._db.execute("SELECT stored_period_seq FROM uplink").fetchone()
        return self.periods(stored_seq, limit)

    def mark_periods_stored(self, up_to_seq: int) -> None:
        self._write("UPDATE uplink SET stored_period_seq = ?", up_to_seq)

    def add_samples(self, messages: list[str]) -> bool:
        """Queue all the views of an item. Return False if too many are waiting already."""
        with self._db:
            if self._db.execute("SELECT count(*) FROM samples").fetchone()[0] > MAX_WAITING_SAMPLES:
                return False
            self._db.executemany("INSERT INTO samples VALUES (NULL, ?)", zip(messages))
        return True

    def samples(self, limit: int) -> list[tuple[int, str]]:
        return self._db.execute("SELECT * FROM samples ORDER BY seq LIMIT ?", (limit,)).fetchall()

    def remove_sample(self, seq: int) -> None:
        self._write("DELETE FROM samples WHERE seq = ?", seq)

    def _write(self, statement: str, value: int) -> None:
        with self._db:
            self._db.execute(statement, (value,))

    def close(self) -> None:
        self._db.close()
