"""Writes the log on a thread of its own. It may go to a stalled disk, or to a pipe nobody reads."""

import logging
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler

MAX_WAITING_LINES = 1000
LAST_LINES_S = 1.0


class _Dropping(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            super().enqueue(record)


@contextmanager
def queued_log() -> Iterator[None]:
    root, lines = logging.getLogger(), queue.Queue[logging.LogRecord | None](MAX_WAITING_LINES)
    handlers, root.handlers = root.handlers, [_Dropping(lines)]

    def write() -> None:
        for line in iter(lines.get, None):
            for handler in handlers:
                handler.handle(line)

    (thread := threading.Thread(target=write, name="log", daemon=True)).start()
    try:
        yield
    finally:
        root.handlers = handlers
        with suppress(queue.Full):
            lines.put(None, timeout=LAST_LINES_S)
        thread.join(LAST_LINES_S)
