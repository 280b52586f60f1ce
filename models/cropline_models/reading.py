"""The one way that a user's file is read: whole, within a limit, and without waiting."""

import stat
from os import PathLike
from pathlib import Path

from cropline_models.errors import InputError
from cropline_models.limits import MAX_TEXT_BYTES, MB


def read_bytes(
    path: str | PathLike[str], max_bytes: int, if_too_large: str = "Is it the right file?"
) -> bytes:
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):  # A pipe may never open, and a device never end.
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise InputError(f"{path} is {kind}. Name a file.")
        if status.st_size > max_bytes:
            raise InputError(f"{path} is over {max_bytes // MB} MB, the limit. {if_too_large}")
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def read_text(
    path: Path, max_bytes: int = MAX_TEXT_BYTES, if_too_large: str = "Is it the right file?"
) -> str:
    """UTF-8, with or without the mark that Windows puts first. Line ends are left as they are."""
    try:
        text = read_bytes(path, max_bytes, if_too_large).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf_8(path, error.object.count(b"\n", 0, error.start)) from None
    if "\0" in text:  # UTF-16 without its mark, or what a power cut left.
        raise _not_utf_8(path, text.count("\n", 0, text.index("\0")))
    return text


def _not_utf_8(path: Path, lines_before: int) -> InputError:
    return InputError(f"{path} is not UTF-8 text, at line {lines_before + 1}. Save it as UTF-8.")
