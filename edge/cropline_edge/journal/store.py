"""The SQLite journal. The station appends to it, and the uplink reads it."""

import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from cropline_models.errors import InputError

FORMAT = 1
FILE_NAME = "journal.db"
# Rows are ordered by `seq`, never by time: a Pi's calendar clock can jump.
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE items (seq INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE alarms (
    seq INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, key TEXT NOT NULL, message TEXT
);
CREATE TABLE uplink (sent_seq INTEGER NOT NULL);
INSERT INTO uplink VALUES (0);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

AlarmRow = tuple[str, str, str | None]


class Journal:
    def __init__(self, data_dir: Path) -> None:
        path = data_dir / FILE_NAME
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            try:
                self._prepare(path)
            except BaseException:
                self._db.close()
                raise
        except sqlite3.Error as error:
            raise InputError(
                f"can't use the journal {path}: {error}. Check the disk and its permissions. "
                "If the file is damaged, move it aside and a new one is started."
            ) from None

    def _prepare(self, path: Path) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer cropline. Upgrade.")
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        if version == 0:
            self._db.executescript(SCHEMA)

    def append(self, records_json: Iterable[str], alarms: Iterable[AlarmRow] = ()) -> None:
        with self._db:
            self._db.executemany("INSERT INTO items VALUES (NULL, ?)", zip(records_json))
            self._db.executemany("INSERT INTO alarms VALUES (NULL, ?, ?, ?)", alarms)

    def records(self, last: int | None = None) -> Iterator[str]:
        query = "SELECT record FROM items WHERE seq > ifnull((SELECT max(seq) FROM items) - ?, 0)"
        return (record for (record,) in self._db.execute(f"{query} ORDER BY seq", (last,)))

    def unsent(self, limit: int) -> list[tuple[int, str]]:
        query = "SELECT * FROM items WHERE seq > (SELECT sent_seq FROM uplink) ORDER BY seq LIMIT ?"
        return self._db.execute(query, (limit,)).fetchall()

    def unsent_count(self) -> int:
        query = "SELECT count(*) FROM items WHERE seq > (SELECT sent_seq FROM uplink)"
        return int(self._db.execute(query).fetchone()[0])

    def mark_sent(self, up_to_seq: int) -> None:
        with self._db:
            self._db.execute("UPDATE uplink SET sent_seq = ?", (up_to_seq,))

    def close(self) -> None:
        self._db.close()
