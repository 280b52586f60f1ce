"""Saved views, under a quota. They have a thread of their own, so they can't delay records."""

import os
import re
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path

import cv2

from cropline_edge.journal import room
from cropline_edge.journal.database import free_bytes
from cropline_edge.journal.rounds import Rounds
from cropline_edge.journal.waiting import Waiting
from cropline_models.pictures import Bgr

FOLDER_NAME = "pictures"
# The folder may also hold somebody's photographs, which are not ours to delete.
OWN_NAME = re.compile(r"[0-9a-f]{16}-\d+-.+\.jpg")
BLOCK_BYTES = 4096
MAX_WAITING_PICTURES = 128


class PictureStore:
    def __init__(self, data_dir: Path, quota_bytes: float, counts: Counter[str]) -> None:
        self._data_dir, self._quota_bytes, self._counts = data_dir, quota_bytes, counts
        self._waiting = Waiting[tuple[str, Bgr]](MAX_WAITING_PICTURES)
        self._files: deque[tuple[str, int]] | None = None
        self._used_bytes = 0
        self._rounds = Rounds("pictures", data_dir, self._round)

    @property
    def problem(self) -> str | None:
        return self._rounds.problem

    def any_left(self) -> bool:
        """Whether deleting pictures may still make room."""
        return not self.problem and (self._files is None or bool(self._files))

    def offer(self, name: str, bgr: Bgr) -> None:
        """`name` is a path under the data folder."""
        self._counts["pictures_lost"] += not self._waiting.offer((name, bgr))

    def close(self, timeout_s: float) -> None:
        self._rounds.close(timeout_s)

    def _round(self) -> None:
        if self._files is None:
            self._files = self._found()
            self._used_bytes = sum(size for _, size in self._files)
        while self._files and free_bytes(self._data_dir) < room.PICTURES_GO_BYTES:
            self._delete_oldest(self._files)
        for name, bgr in self._waiting.oldest(MAX_WAITING_PICTURES):
            if room.pictures_fit(self._data_dir):
                self._save(self._files, name, bgr)
            else:
                self._counts["pictures_lost"] += 1
            self._waiting.done(1)

    def _found(self) -> deque[tuple[str, int]]:
        with suppress(FileNotFoundError), os.scandir(self._data_dir / FOLDER_NAME) as entries:
            found = sorted(
                (entry.stat().st_mtime_ns, f"{FOLDER_NAME}/{entry.name}", entry.stat().st_size)
                for entry in entries
                if OWN_NAME.fullmatch(entry.name)
            )
            return deque((name, _on_disk(size)) for _, name, size in found)
        return deque()

    def _save(self, files: deque[tuple[str, int]], name: str, bgr: Bgr) -> None:
        jpeg, path = cv2.imencode(".jpg", bgr)[1].tobytes(), self._data_dir / name
        path.parent.mkdir(exist_ok=True)
        try:
            path.write_bytes(jpeg)
        except OSError:
            path.unlink(missing_ok=True)
            raise
        files.append((name, _on_disk(len(jpeg))))
        self._used_bytes += files[-1][1]
        while self._used_bytes > self._quota_bytes:
            self._delete_oldest(files)

    def _delete_oldest(self, files: deque[tuple[str, int]]) -> None:
        (self._data_dir / files[0][0]).unlink(missing_ok=True)
        self._used_bytes -= files.popleft()[1]


def _on_disk(size_bytes: int) -> int:
    return -(-size_bytes // BLOCK_BYTES) * BLOCK_BYTES
