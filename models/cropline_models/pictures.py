"""Finding and reading picture files."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from cropline_models.decoding import jpeg
from cropline_models.errors import InputError
from cropline_models.files import is_result
from cropline_models.limits import MAX_PICTURE_BYTES
from cropline_models.progress import Progress, quiet
from cropline_models.reading import read_bytes

P = TypeVar("P")
T = TypeVar("T")
Bgr: TypeAlias = NDArray[np.uint8]
"""A picture: rows, columns, then blue, green and red."""

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif"}
    | {".ppm", ".pgm", ".pnm", ".jp2", ".heic", ".heif", ".hif", ".avif"}
)
_SYSTEM_FOLDERS = frozenset(
    {"__MACOSX", "@eaDir", "__pycache__", "lost+found"}
    | {"$RECYCLE.BIN", "System Volume Information", "#recycle"}
)
_MAX_THREADS = 16  # Each may hold a decoded photograph.
_AHEAD = 64  # Results that may wait for the caller.
_PROGRESS_EVERY = 16


def read_picture(path: str | PathLike[str], min_side_px: int | None = None) -> Bgr:
    """Read a picture as a person sees it: upright, 8-bit, in sRGB, on white where transparent.

    With `min_side_px`, a JPEG may come back reduced, with neither side shorter than that.
    """
    encoded = read_bytes(path, MAX_PICTURE_BYTES, "Save it smaller.")
    try:
        return decode_picture(encoded, min_side_px)
    except InputError as error:
        raise InputError(f"{path} {error}") from None


def decode_picture(encoded: bytes, min_side_px: int | None = None) -> Bgr:
    """`read_picture` for a file's content. An error's message continues the file's name."""
    if encoded.startswith(jpeg.SIGNATURE):
        return jpeg.decode(encoded, min_side_px)
    from cropline_models.decoding import other_formats

    return other_formats.decode(encoded)


def map_pictures(
    work: Callable[[P], T], paths: Sequence[P], stage: str, progress: Progress = quiet
) -> Iterator[T]:
    """Work through picture files on every core, and give the results in order."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        submitted = (pool.submit(work, path) for path in paths)
        ahead = deque(islice(submitted, _AHEAD))
        for done in range(1, len(paths) + 1):
            result = ahead.popleft().result()
            ahead.extend(islice(submitted, 1))
            if done % _PROGRESS_EVERY == 0 or done == len(paths):
                progress(stage, done, len(paths))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)  # So that Ctrl-C does not wait for the queue.


def list_pictures(folder: str | PathLike[str]) -> list[Path]:
    """The pictures directly in a folder, in natural order: 2 before 10."""
    pictures = (p for p in _entries(folder) if p.suffix.lower() in SUFFIXES and not p.is_dir())
    return sorted(pictures, key=_natural_key)


def list_photographs(folder: str | PathLike[str]) -> list[Path]:
    """The same without the masks and drawings that an earlier command left there."""
    return [path for path in list_pictures(folder) if not is_result(path)]


def list_folders(folder: str | PathLike[str]) -> list[Path]:
    """The folders directly in a folder, in natural order."""
    entries = [path for path in _entries(folder) if path.name not in _SYSTEM_FOLDERS]
    if broken := [p for p in entries if not p.suffix and p.is_symlink() and not p.exists()]:
        raise InputError(
            f"{broken[0]} is a link to {broken[0].readlink()}, which is not there. Mount its "
            "drive, or remove the link."
        )
    return sorted(filter(Path.is_dir, entries), key=_natural_key)


def _entries(folder: str | PathLike[str]) -> list[Path]:
    try:
        return [path for path in Path(folder).iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Name a folder of pictures.") from None


def _natural_key(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
