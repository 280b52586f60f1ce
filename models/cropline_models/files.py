"""Writing a file so that neither a reader nor a power cut finds half of it."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cropline_models.errors import InputError

MASK_MAKER, DRAWING_MAKER = "cropline segment", "cropline inspect"
"""Each is in the head of every file that its command writes."""
_HEAD_BYTES = 200


def check_writable(path: Path, suffix: str) -> None:
    """Make the folder of `-o`, and refuse a path that could not be written after long work."""
    if path.suffix.lower() != suffix:
        raise InputError(f"{path} does not end in {suffix}. Give -o a name that does.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device. Give another name with -o.")
    try:
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(
            f"{path} can't be written: {error.strerror}. Choose another folder with -o."
        ) from None


def require_made_by(maker: str, targets: Iterable[Path], option: str) -> None:
    """Refuse to replace a file unless its head names `maker`, as that command's results do."""
    for target in targets:
        require_own(target, maker.encode(), f"`{maker}`", option)


def require_own(target: Path, mark: bytes, maker: str, option: str = "-o") -> None:
    """Refuse to replace a file, unless it is empty or has `mark` in its head."""
    empty = target.is_file() and not target.stat().st_size
    if target.exists() and not empty and mark not in _head(target):
        raise InputError(
            f"a result would replace {target}, which {maker} did not write. "
            f"Choose another {option}, or remove that file."
        )


def is_result(picture: Path) -> bool:
    head = _head(picture)
    return MASK_MAKER.encode() in head or DRAWING_MAKER.encode() in head


def _head(path: Path) -> bytes:
    with suppress(OSError):  # Whatever goes on to read the file names the cause.
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_HEAD_BYTES)
    return b""


def keep_previous(path: Path) -> list[str]:
    """Copy a file that is about to be replaced and can't be made again. Return a note, if so."""
    if not (path.is_file() and path.stat().st_size):
        return []
    shutil.copy2(path, path.with_suffix(f".previous{path.suffix}"))
    return [f"The earlier file is kept beside it, as *.previous{path.suffix}."]


def write_atomically(
    path: Path, content: bytes, mode: int | None = None, like: os.stat_result | None = None
) -> None:
    """`like` gives the group, the owner where root writes, and by default the mode."""
    # The folder is private, so a secret is never open to others on its way.
    with tempfile.TemporaryDirectory(prefix=".cropline-", dir=path.resolve().parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(content)
        if like:
            with suppress(PermissionError):  # One can't give a file to a group that one is not in.
                os.chown(draft, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
            mode = mode or stat.S_IMODE(like.st_mode)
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
