"""Puts a recording on the disk, within its limits, without making the station's loop wait."""

import gzip
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import cv2

from cropline_edge.journal.database import free_bytes
from cropline_edge.replay.entries import END, INPUTS_NAME, STOPPED, VIEWS_NAME
from cropline_models.pictures import Bgr

WRITE_EVERY_S = 0.25
# Past the first the recording ends, since one with a gap can't be replayed. Past the second, views
# are left out.
MAX_WAITING_ENTRIES, MAX_WAITING_VIEW_BYTES = 50_000, 64_000_000
# The rest of the size limit is kept for the inputs, which are far smaller.
VIEWS_SHARE = 0.9
# A recording gives way before the journal's saved views have to.
RESERVED_BYTES = 500_000_000
BATCH_ENTRIES = 1000
CLOSE_WITHIN_S = 10.0


def recordings_in(folder: Path) -> list[Path]:
    """Oldest first."""
    found = (path.parent for path in folder.glob(f"*/{INPUTS_NAME}"))
    return sorted((path for path in found if path.name.isdecimal()), key=lambda p: int(p.name))


class Writer:
    def __init__(self, folder: Path, max_mb: float, realtime: bool) -> None:
        """Each start gets a numbered folder of its own, and all share `max_mb`.

        On virtual time the caller writes, since it would outrun a thread.
        """
        earlier = recordings_in(folder)
        self.path = folder / f"{int(earlier[-1].name) + 1 if earlier else 1:03d}"
        (self.path / VIEWS_NAME).mkdir(parents=True, exist_ok=True)
        self.ended: str | None = None
        """Why it takes no more."""
        self.views_left_out = 0
        self._max_mb = max_mb
        files = (file for each in earlier for file in each.rglob("*.*"))
        self._used_bytes = sum(file.stat().st_size for file in files)
        self._entries: deque[str] = deque()
        self._views: deque[tuple[str, Bgr]] = deque()
        self._view_bytes_in = self._view_bytes_out = 0  # Each has one thread that adds to it.
        self._file: gzip.GzipFile | None = None
        self._file_bytes = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_writing, name="recording", daemon=True)
        self._realtime = realtime
        if realtime:
            self._thread.start()

    def add(self, entry: str) -> None:
        if len(self._entries) >= MAX_WAITING_ENTRIES:
            self.ended = self.ended or "the disk was too slow"
        if not self.ended:
            self._entries.append(entry)
        if not self._realtime and (self._views or len(self._entries) >= BATCH_ENTRIES):
            self._write(for_s=None)

    def add_view(self, name: str, bgr: Bgr) -> None:
        if self._view_bytes_in - self._view_bytes_out > MAX_WAITING_VIEW_BYTES:
            self.views_left_out += 1
        else:
            self._view_bytes_in += bgr.nbytes
            self._views.append((name, bgr))

    def close(self) -> None:
        self._closing.set()
        if self._realtime:
            self._thread.join(CLOSE_WITHIN_S)
        else:
            self._finish()

    def _keep_writing(self) -> None:
        while not self._closing.wait(0 if self._views else WRITE_EVERY_S):
            self._write(for_s=WRITE_EVERY_S)
        self._finish()

    def _finish(self) -> None:
        self._write(for_s=None)
        with suppress(OSError):  # Without its last line it reads as cut short, which it is.
            if self._file:
                with self._file:
                    self._file.write(f'["{END}","{self.ended or STOPPED}"]\n'.encode())
            else:
                (self.path / VIEWS_NAME).rmdir()
                self.path.rmdir()

    def _write(self, for_s: float | None) -> None:
        """Write all waiting inputs, and then views for about so long."""
        began_s = time.monotonic()
        try:
            self._write_entries()
            while self._views and (for_s is None or time.monotonic() - began_s < for_s):
                self._write_view(*self._views.popleft())
        except OSError:
            self.ended = "the disk failed"
            self._entries.clear()
            self._views.clear()

    def _write_entries(self) -> None:
        if self._used_bytes >= self._max_mb * 1e6:
            self.ended = self.ended or f"it reached its limit of {self._max_mb:g} MB"
            self._entries.clear()
        if not self._entries:
            return
        if free_bytes(self.path) < RESERVED_BYTES:
            self.ended = self.ended or "the disk was nearly full"
        text = "".join(f"{self._entries.popleft()}\n" for _ in range(len(self._entries)))
        self._file = self._file or gzip.GzipFile(self.path / INPUTS_NAME, "xb", compresslevel=1)
        self._file.write(text.encode())
        self._file.flush()  # So that what a killed station leaves can be read up to here.
        size_bytes = (self.path / INPUTS_NAME).stat().st_size
        self._used_bytes += size_bytes - self._file_bytes
        self._file_bytes = size_bytes

    def _write_view(self, name: str, bgr: Bgr) -> None:
        self._view_bytes_out += bgr.nbytes
        if self._used_bytes >= VIEWS_SHARE * self._max_mb * 1e6:
            self.views_left_out += 1
        else:
            self._used_bytes += (self.path / name).write_bytes(cv2.imencode(".png", bgr)[1].data)
