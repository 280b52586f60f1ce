"""A thread for work on the disk, so that nothing else has to wait for it."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from cropline_edge.journal.database import JournalError

ROUND_EVERY_S = 0.25

log = logging.getLogger(__name__)


class Rounds:
    """Calls `work` four times a second, and once more at the end. It may return a problem."""

    def __init__(self, what: str, folder: Path, work: Callable[[], str | None]) -> None:
        self.problem: str | None = None
        self._what, self._folder, self._work = what, folder, work
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=what, daemon=True)
        self._thread.start()

    def close(self, timeout_s: float) -> bool:
        """Return False if the disk still holds the thread up."""
        self._closing.set()
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _run(self) -> None:
        last_round, began_s = False, time.monotonic()
        while not last_round:
            last_round = self._closing.wait(began_s + ROUND_EVERY_S - time.monotonic())
            began_s = time.monotonic()
            try:
                self.problem = self._work()
            except Exception as error:  # Whatever it is, the next round tries again.
                log.debug("a round failed", exc_info=not isinstance(error, OSError | JournalError))
                reason = getattr(error, "reason", None) or getattr(error, "strerror", error)
                self.problem = f"can't write {self._what} to {self._folder}: {reason}"
