"""Sets a damaged journal aside, unchanged, and copies what is readable into a new one.

The new journal numbers its rows on from the old one's last, so it takes records at once while the
old ones return to their places. That goes a few pages at a time, and on after a restart.
"""

import sqlite3
import time
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from cropline_edge.journal import room, sums
from cropline_edge.journal.database import FILE_NAME, damage_mark, free_bytes
from cropline_edge.journal.pages import Pages, Row, Table, size_of
from cropline_edge.journal.store import DAMAGED_PREFIX, Journal, damaged_folders
from cropline_models.files import write_atomically

NOTE_NAME = "salvaged.txt"
# The sorting loop shares the interpreter, so a step takes only a small part of a round.
WORK_A_STEP_S, PAGES_A_STEP = 0.02, 500
_TABLES: tuple[Table, Table] = "items", "periods"
# The uplink starts afresh when the journal's name changes.
_MARK = (
    "UPDATE uplink SET journal = lower(hex(randomblob(8))), "
    "sent_seq = ifnull(?, sent_seq), stored_seq = ?, stored_period_seq = ?"
)


class _Progress(NamedTuple):
    """The row of the table `salvage`. Its sequence numbers are the old journal's."""

    folder: str
    place: int
    last_seq: int
    last_period_seq: int
    summed_seq: int
    summed_period_seq: int
    sent_seq: int | None
    stored_seq: int
    stored_period_seq: int
    left_out: int


def set_aside(data_dir: Path) -> None:
    """Do this before closing it, or SQLite writes its log into the damaged file."""
    path, earlier = data_dir / FILE_NAME, damaged_folders(data_dir)
    files = [file for end in ("", "-wal", "-shm") if (file := Path(f"{path}{end}")).exists()]
    # A kill may have cut the last move short.
    taken = [NOTE_NAME, *(file.name for file in files)]
    if earlier and not any((earlier[-1] / name).exists() for name in taken):
        folder = earlier[-1]
    else:
        number = int(earlier[-1].name[-4:]) + 1 if earlier else 1
        (folder := data_dir / f"{DAMAGED_PREFIX}{number:04}").mkdir()
    mark = damage_mark(path)
    for file in files:
        file.rename(folder / file.name)
    mark.unlink(missing_ok=True)


class Salvage:
    def __init__(self, journal: Journal) -> None:
        """Call this before anything is appended to a new journal."""
        self._journal = journal
        self._pages: Pages | None = None
        fresh = not journal.query("SELECT * FROM sqlite_sequence WHERE name = 'items'")
        if fresh and (folders := self._unfinished()):
            self._begin(folders)

    def step(self) -> str | None:
        """Copy some more, if there is any. Return a problem while a damaged journal is kept."""
        for row in self._journal.query("SELECT * FROM salvage"):
            progress = _Progress(*row)
            folder = self._journal.data_dir / progress.folder
            self._pages = self._pages or Pages(folder / FILE_NAME)
            if progress.place < len(self._pages):
                self._copy(self._pages, progress)
            elif older := [each for each in self._unfinished() if each < folder]:
                with self._journal.file.writing() as db:
                    db.execute("UPDATE salvage SET folder = ?, place = 0", [older[-1].name])
                self._pages = None
            else:
                self._end(progress)
                break
            return f"the journal was damaged, and its records are being salvaged from {folder}"
        for folder in damaged_folders(self._journal.data_dir)[-1:]:
            return f"the journal was damaged; read {folder / NOTE_NAME}, and move that folder away"
        return None

    def _unfinished(self) -> list[Path]:
        """There are several if a journal was damaged while it took in the one before."""
        newest_first = reversed(damaged_folders(self._journal.data_dir))
        return sorted(takewhile(lambda folder: not (folder / NOTE_NAME).exists(), newest_first))

    def _begin(self, folders: list[Path]) -> None:
        folder, old = folders[-1], folders[-1] / FILE_NAME
        each_last = [_last_seqs(each / FILE_NAME) for each in folders]
        last = {table: max(seqs[table] for seqs in each_last) for table in _TABLES}
        marks = _ask(old, "SELECT sent_seq, stored_seq, stored_period_seq FROM uplink")
        marks = _ask(old, "SELECT sent_seq, stored_seq, stored_period_seq FROM salvage") or marks
        with self._journal.file.writing() as db:
            summed = _copy_sums(old, db)
            _copy_tables(old, db, "alarms")
            for table, seq in last.items():
                db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, seq))
                db.execute("UPDATE summed SET seq = ? WHERE name = ?", (seq, table))
            db.execute(_MARK, (last["items"], last["items"], last["periods"]))
            progress = folder.name, 0, *last.values(), *summed, *(marks or [(None, 0, 0)])[0], 0
            db.execute(f"INSERT INTO salvage VALUES ({', '.join('?' * len(progress))})", progress)

    def _copy(self, pages: Pages, progress: _Progress) -> None:
        free, stop_s = free_bytes(self._journal.data_dir), time.monotonic() + WORK_A_STEP_S
        last = {"items": progress.last_seq, "periods": progress.last_period_seq}
        summed = {"items": progress.summed_seq, "periods": progress.summed_period_seq}
        unsummed: list[Row] = []
        left_out = progress.left_out
        with self._journal.file.writing() as db:
            for place in range(progress.place, min(progress.place + PAGES_A_STEP, len(pages))):
                for row in pages.rows(place):
                    new_to_sums = row.seq > summed[row.table]
                    if row.seq > last[row.table] or (new_to_sums and not sums.can_sum(row)):
                        continue
                    insert = f"INSERT OR IGNORE INTO {row.table} VALUES (?, ?)"
                    if row.table == "items" and not room.worth_its_room(
                        row.seq, progress.last_seq, progress.stored_seq, free
                    ):
                        left_out += 1
                    elif db.execute(insert, row[1:]).rowcount and new_to_sums:
                        unsummed.append(row)
                if time.monotonic() > stop_s:
                    break
            sums.add(db, unsummed)
            db.execute("UPDATE salvage SET place = ?, left_out = ?", (place + 1, left_out))

    def _end(self, progress: _Progress) -> None:
        count = "SELECT count(*) FROM items INDEXED BY items_by_lot WHERE seq <= ?"
        ((found,),) = self._journal.query(count, [progress.last_seq])
        reports = "still count them all" if progress.summed_seq else "count only those"
        note = (
            f"This journal was damaged. Its last record was number {progress.last_seq:,}.\n"
            f"{found:,} records were salvaged, and reports {reports}.\n"
            f"{progress.left_out:,} more were readable, but the disk had no room for them.\n"
            "Check the disk or card. The alarm ends when this folder is moved away or deleted.\n"
        )
        for folder in self._unfinished():
            write_atomically(folder / NOTE_NAME, note.encode())
        # Going back repeats the live stream, so it is only for records that never went out.
        behind = progress.sent_seq is not None and progress.sent_seq < progress.last_seq
        with self._journal.file.writing() as db:
            sent_seq = progress.sent_seq if behind else None
            db.execute(_MARK, (sent_seq, progress.stored_seq, progress.stored_period_seq))
            db.execute("DELETE FROM salvage")


def _last_seqs(old: Path) -> dict[Table, int]:
    pages = Pages(old)
    known = dict(_ask(old, "SELECT name, seq FROM sqlite_sequence"))
    last = {table: int(known.get(table, 0)) for table in _TABLES}
    for place in range(pages.logged if known else len(pages)):
        for row in pages.rows(place, after_seq=last["items"]):
            last[row.table] = max(last[row.table], row.seq)
    # The search passed over periods with lower numbers. A gap in theirs does no harm.
    return last | {"periods": max(last.values())}


def _copy_sums(old: Path, db: sqlite3.Connection) -> tuple[int, int]:
    """They also count records that are unreadable or deleted. Return how far they reach."""
    summed = dict(_ask(old, "SELECT name, seq FROM summed"))
    whole = summed.keys() == set(_TABLES) and not _ask(old, "SELECT 1 FROM salvage")
    if not (whole and _copy_tables(old, db, "tallies", "stints")):
        return 0, 0
    _copy_tables(old, db, "examples")
    for pruned in _ask(old, "SELECT * FROM pruned"):
        db.execute("UPDATE pruned SET items = ?, unstored = ?", pruned)
    return summed["items"], summed["periods"]


def _copy_tables(old: Path, db: sqlite3.Connection, *tables: str) -> bool:
    """All of them or none."""
    try:
        with closing(_open(old)) as source:
            for table in tables:
                rows = source.execute(f"SELECT * FROM {table}")
                places = ", ".join("?" * len(rows.description))
                db.executemany(f"INSERT INTO {table} VALUES ({places})", rows)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL or not db.in_transaction:
            raise  # It is the new journal that failed.
        for table in tables:
            db.execute(f"DELETE FROM {table}")
        return False
    return True


def _ask(old: Path, sql: str) -> list[Any]:
    """For rows that end in a number. SQLite reads a row that was cut off as all null."""
    with suppress(sqlite3.Error), closing(_open(old)) as source:
        return [row for row in source.execute(sql) if isinstance(row[-1], int)]
    return []


def _open(old: Path) -> sqlite3.Connection:
    if not size_of(old):  # SQLite would delete its log.
        raise sqlite3.DatabaseError
    source = sqlite3.connect(f"{old.absolute().as_uri()}?mode=ro", uri=True)
    source.execute("PRAGMA writable_schema = ON")  # Or it refuses all of a file that is cut short.
    return source
