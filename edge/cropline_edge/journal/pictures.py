"""Saved views, under a quota."""

import os
import shutil
from collections import deque
from pathlib import Path

import cv2

from cropline_models.pictures import Bgr

FOLDER_NAME = "pictures"
BLOCK_BYTES = 4096
# Pictures are given up before they can crowd records off the disk.
RESERVED_BYTES = 200_000_000


class PictureStore:
    def __init__(self, data_dir: Path, quota_bytes: float) -> None:
        self._data_dir, self._quota_bytes = data_dir, quota_bytes
        folder = data_dir / FOLDER_NAME
        folder.mkdir(exist_ok=True)
        with os.scandir(folder) as entries:
            found = sorted(
                (entry.stat().st_mtime_ns, f"{FOLDER_NAME}/{entry.name}", entry.stat().st_size)
                for entry in entries
                if entry.name.endswith(".jpg")
            )
        self._files = deque((name, _on_disk(size)) for _, name, size in found)
        self._used_bytes = sum(size for _, size in self._files)

    def has_room(self) -> bool:
        return shutil.disk_usage(self._data_dir).free >= RESERVED_BYTES

    def save(self, name: str, bgr: Bgr) -> None:
        """Write `name` under the data folder, if the disk has room."""
        if not self.has_room():
            return
        jpeg = cv2.imencode(".jpg", bgr)[1].tobytes()
        (self._data_dir / name).write_bytes(jpeg)
        self._files.append((name, _on_disk(len(jpeg))))
        self._used_bytes += self._files[-1][1]
        while self._used_bytes > self._quota_bytes:
            oldest, size_bytes = self._files.popleft()
            self._used_bytes -= size_bytes
            (self._data_dir / oldest).unlink(missing_ok=True)


def _on_disk(size_bytes: int) -> int:
    return -(-size_bytes // BLOCK_BYTES) * BLOCK_BYTES
