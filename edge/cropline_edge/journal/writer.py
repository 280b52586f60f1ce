"""Takes waiting records to the journal, and keeps it usable through damage and a full disk."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from cropline_edge.journal.database import (
    FILE_NAME,
    JournalDamaged,
    JournalError,
    NewerJournal,
    damage_mark,
    require_writable,
)
from cropline_edge.journal.room import make_room
from cropline_edge.journal.rounds import Rounds
from cropline_edge.journal.salvage import Salvage, set_aside
from cropline_edge.journal.store import AlarmRow, Journal
from cropline_edge.journal.waiting import Waiting

MAX_WAITING_RECORDS = 30_000
MAX_WAITING_PERIODS = 10_000
MAX_WAITING_ALARMS = 1000
ROWS_A_COMMIT = 1000
LOCK_WAIT_S = 0.5
STALLED_AFTER_S = 2.0
CHECK_EVERY_S, CHECKED_RECORDS = 5.0, 1000
# A card that spoils whatever is written must not fill up with damaged journals.
SET_ASIDE_EVERY_S = 60.0

log = logging.getLogger(__name__)


class Writer:
    """Only for the holder of the folder's station lock."""

    def __init__(self, data_dir: Path, pictures_left: Callable[[], bool]) -> None:
        self.records = Waiting[str](MAX_WAITING_RECORDS)
        self.periods = Waiting[str](MAX_WAITING_PERIODS)
        self.alarms = Waiting[AlarmRow](MAX_WAITING_ALARMS)
        self.last_period: str | None = None
        """As of the start."""
        self._data_dir, self._pictures_left = data_dir, pictures_left
        self._journal: Journal | None = None
        self._salvage: Salvage | None = None
        self._moved_at_s = self._check_at_s = self._set_aside_at_s = time.monotonic()
        try:
            self.last_period = self._opened().last_period()
        except NewerJournal:
            raise
        except (JournalError, OSError):
            pass  # The first round meets it again, and deals with it.
        self._rounds = Rounds("records", data_dir, self._round)

    @property
    def problem(self) -> str | None:
        if self.records.full:
            return "the disk takes no records and the buffer is full, so records are being lost"
        if time.monotonic() - self._moved_at_s > STALLED_AFTER_S:
            return "the disk has stalled, so records wait in memory"
        return self._rounds.problem

    def close(self, timeout_s: float) -> None:
        if self._rounds.close(timeout_s):
            with suppress(OSError):
                self._let_go()

    def _round(self) -> str | None:
        try:
            try:
                return self._write()
            except JournalDamaged as error:
                if time.monotonic() < self._set_aside_at_s:
                    raise
                set_aside(self._data_dir)
                log.warning("The journal was set aside, as %s.", error.reason)
                self._set_aside_at_s = time.monotonic() + SET_ASIDE_EVERY_S
                self._let_go()
                return self._write()
        except JournalDamaged:
            raise
        except JournalError:
            self._let_go()  # A file that was opened on a read-only disk stays so.
            raise
        finally:
            self._moved_at_s = time.monotonic()

    def _write(self) -> str | None:
        require_writable(self._data_dir)
        if damage_mark(path := self._data_dir / FILE_NAME).exists():
            raise JournalDamaged(path, "found while reading")
        journal = self._opened()
        self._check(journal)
        self._salvage = self._salvage or Salvage(journal)
        try:
            self._append(journal)
        finally:
            shortage = make_room(journal, self._pictures_left())
        return "; also, ".join(filter(None, [shortage, self._salvage.step()])) or None

    def _append(self, journal: Journal) -> None:
        queues: list[Waiting[Any]] = [self.records, self.alarms, self.periods]
        for _ in range(0, max(map(len, queues)), ROWS_A_COMMIT):
            batch = [queue.oldest(ROWS_A_COMMIT) for queue in queues]
            journal.append(*batch)
            for queue, written in zip(queues, batch, strict=True):
                queue.done(len(written))
            self._moved_at_s = time.monotonic()

    def _check(self, journal: Journal) -> None:
        """Writes go on from SQLite's cache, whatever has become of the file. So read some back."""
        if time.monotonic() >= self._check_at_s:
            journal.query("PRAGMA shrink_memory")
            journal.rows("items", 0, 1)
            journal.rows("items", journal.last_seq() - CHECKED_RECORDS, CHECKED_RECORDS)
            journal.last_period()
            journal.check_marks()
            self._check_at_s = time.monotonic() + CHECK_EVERY_S

    def _opened(self) -> Journal:
        if self._journal and self._journal.file.replaced:
            self._let_go()
        self._journal = self._journal or Journal(self._data_dir, wait_s=LOCK_WAIT_S)
        return self._journal

    def _let_go(self) -> None:
        if self._journal:
            require_writable(self._data_dir)
            self._journal.close()
        self._journal = self._salvage = None
