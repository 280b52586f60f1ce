"""Pictures for the server, on their way into the journal, where they wait for the uplink."""

from contextlib import closing
from pathlib import Path

from cropline_edge.journal.database import require_writable
from cropline_edge.journal.room import pictures_fit
from cropline_edge.journal.rounds import Rounds
from cropline_edge.journal.store import Journal
from cropline_edge.journal.waiting import Waiting

MAX_WAITING_ITEMS = 256
MAX_STORED_SAMPLES = 3000


class SampleQueue:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._waiting = Waiting[list[str]](MAX_WAITING_ITEMS)
        self._refused = self._without_room = 0
        self._rounds = Rounds("samples", data_dir, self._round)

    @property
    def dropped(self) -> int:
        return self._refused + self._without_room

    def add(self, messages: list[str]) -> None:
        """All the views of an item."""
        self._refused += not self._waiting.offer(messages)

    def close(self) -> None:
        """Those that wait get one more try."""
        self._rounds.close(1.0)

    def _round(self) -> None:
        if not (items := self._waiting.oldest(MAX_WAITING_ITEMS)):
            return
        kept = 0
        if pictures_fit(self._data_dir):
            require_writable(self._data_dir)
            journal = Journal(self._data_dir, synced=False, create=False)
            with closing(journal), journal.file.writing() as db:
                (stored,) = db.execute("SELECT count(*) FROM samples").fetchone()
                for messages in items:
                    if (stored := stored + len(messages)) <= MAX_STORED_SAMPLES:
                        db.executemany("INSERT INTO samples VALUES (NULL, ?)", zip(messages))
                        kept += 1
        self._without_room += len(items) - kept
        self._waiting.done(len(items))
