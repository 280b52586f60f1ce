"""Writing a file so that neither a reader nor a power cut finds half of it."""

import os
import tempfile
from pathlib import Path


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    with tempfile.TemporaryDirectory(prefix=".cropline-", dir=path.resolve().parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        if mode is not None:
            draft.chmod(mode)
        move_into_place(draft, path.resolve())


def move_into_place(draft: Path, target: Path) -> None:
    _sync(draft)
    draft.replace(target)
    _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
