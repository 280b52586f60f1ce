"""Finding and reading picture files."""

import re
from os import PathLike
from pathlib import Path
from typing import TypeAlias, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.errors import InputError

Bgr: TypeAlias = NDArray[np.uint8]
"""A picture: rows, columns, then blue, green and red."""

# HEIC and AVIF are listed so that one that can't be decoded is reported rather than passed over.
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif"}
    | {".ppm", ".pgm", ".pnm", ".jp2", ".heic", ".heif", ".avif"}
)
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir", "__pycache__", "lost+found"})


def read_picture(path: str | PathLike[str]) -> Bgr:
    """Read a picture as 8-bit BGR, turned upright by its EXIF tag."""
    try:
        encoded = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}. Check the path.") from None
    try:
        # Unlike imread, imdecode refuses a truncated JPEG instead of filling it with grey.
        picture = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
    except cv2.error:
        picture = None
    if picture is None:
        raise InputError(
            f"{path} is empty, cut short or not a picture that can be read. "
            "Save it again as JPEG or PNG, or remove it."
        )
    return cast(Bgr, picture)


def list_pictures(folder: str | PathLike[str]) -> list[Path]:
    """The pictures directly in a folder, in natural order: 2 before 10."""
    return [p for p in _entries(folder) if p.suffix.lower() in SUFFIXES and not p.is_dir()]


def list_folders(folder: str | PathLike[str]) -> list[Path]:
    """The folders directly in a folder, in natural order."""
    return [p for p in _entries(folder) if p.name not in _SYSTEM_FOLDERS and p.is_dir()]


def _entries(folder: str | PathLike[str]) -> list[Path]:
    try:
        visible = [path for path in Path(folder).iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Name a folder of pictures.") from None
    return sorted(visible, key=_natural_key)


def _natural_key(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
