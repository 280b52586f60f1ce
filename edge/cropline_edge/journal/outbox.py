"""The journal as the uplink sees it. Its marks are in memory, and on disk when that takes them.

So records go out, and only once, from a disk that is full or read-only.
"""

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from cropline_edge.journal.database import JournalError
from cropline_edge.journal.pages import Table
from cropline_edge.journal.store import Journal

LOCK_WAIT_S = 0.2
TRY_AGAIN_S = 1.0


class Outbox:
    """A journal that is missing or unreadable looks empty. The station raises the alarm."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._journal: Journal | None = None
        self._try_at_s = 0.0
        self._unsaved = False
        self._delivered_samples: set[int] = set()
        self._delivered_up_to_seq = 0
        self.id, self._sent_seq, self._stored_seq, self._stored_period_seq = "", 0, 0, 0
        with suppress(JournalError):
            self._journal = self._open()
            (marks,) = self._journal.query("SELECT * FROM uplink")
            self.id, self._sent_seq, self._stored_seq, self._stored_period_seq = marks

    def outdated(self) -> bool:
        """Another journal has taken this one's place, so its numbers mean nothing any more."""
        if self._journal and self.id:
            with suppress(JournalError):
                return self._journal.file.replaced or self._journal.id != self.id
            return False
        if time.monotonic() < self._try_at_s:
            return False
        self._try_at_s = time.monotonic() + TRY_AGAIN_S / 4
        other = Outbox(self._data_dir)
        other.close()
        return bool(other.id)

    def cursors(self) -> tuple[int, int, int]:
        last_seq = max(self._stored_seq, self._sent_seq)
        if self._journal and self.id:
            with suppress(JournalError):
                last_seq = max(last_seq, self._journal.last_seq())
                # Pruning and damage leave gaps, which nobody will acknowledge.
                before_next = "SELECT ifnull(min(seq) - 1, :last) FROM items WHERE seq > :seq"
                self._stored_seq, self._sent_seq = (
                    self._journal.query(before_next, {"seq": seq, "last": last_seq})[0][0]
                    for seq in (self._stored_seq, self._sent_seq)
                )
        return self._stored_seq, self._sent_seq, last_seq

    def after(self, seq: int, limit: int) -> list[tuple[int, str]]:
        return self._rows("items", seq, limit)

    def unstored_periods(self, limit: int) -> list[tuple[int, str]]:
        return self._rows("periods", self._stored_period_seq, limit)

    def samples(self, limit: int) -> list[tuple[int, str]]:
        while rows := self._rows("samples", self._delivered_up_to_seq, limit):
            if waiting := [row for row in rows if row[0] not in self._delivered_samples]:
                return waiting
            self._delivered_up_to_seq = rows[-1][0]  # The disk has not let them be deleted yet.
        return []

    def mark_sent(self, up_to_seq: int) -> None:
        self._sent_seq, self._unsaved = up_to_seq, True

    def mark_stored(self, up_to_seq: int) -> None:
        self._stored_seq, self._unsaved = up_to_seq, True

    def mark_periods_stored(self, up_to_seq: int) -> None:
        self._stored_period_seq, self._unsaved = up_to_seq, True

    def remove_sample(self, seq: int) -> None:
        self._delivered_samples.add(seq)
        self._unsaved = True

    def save(self) -> None:
        if not (self._journal and self._unsaved) or time.monotonic() < self._try_at_s:
            return
        if self._journal.file.replaced:
            return
        try:
            with self._journal.file.writing() as db:
                ours = db.execute(
                    "UPDATE uplink SET sent_seq = ?, stored_seq = ?, stored_period_seq = ? "
                    "WHERE journal = ?",
                    (self._sent_seq, self._stored_seq, self._stored_period_seq, self.id),
                )
                delivered = self._delivered_samples if ours.rowcount else ()
                db.executemany("DELETE FROM samples WHERE seq = ?", zip(delivered))
        except JournalError:
            self._try_at_s = time.monotonic() + TRY_AGAIN_S
            with suppress(JournalError):  # One that was opened on a read-only disk stays so.
                failed, self._journal = self._journal, self._open()
                failed.close()
        else:
            self._unsaved, self._delivered_samples = False, set()

    def close(self) -> None:
        if self._journal:
            self._try_at_s = 0.0
            self.save()
            self._journal.close()

    def _open(self) -> Journal:
        # A power cut may undo its marks. That only sends records again.
        return Journal(self._data_dir, synced=False, create=False, wait_s=LOCK_WAIT_S)

    def _rows(
        self, table: Table | Literal["samples"], after_seq: int, limit: int
    ) -> list[tuple[int, str]]:
        if self._journal and self.id:
            with suppress(JournalError):
                return self._journal.rows(table, after_seq, limit)
        return []
