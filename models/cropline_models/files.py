"""Writing a file so that neither a reader nor a power cut finds half of it."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from cropline_models.errors import InputError

_HEAD_BYTES = 200


def check_writable(path: Path, suffix: str) -> None:
    """Make the folder of `-o`, and refuse a path that could not be written after long work."""
    if path.suffix.lower() != suffix:
        raise InputError(f"{path} does not end in {suffix}. Give -o a name that does.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give another name with -o.")
    try:
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise InputError(
            f"{path} can't be written: {error.strerror}. Choose another folder with -o."
        ) from None


def require_made_by(maker: str, targets: Iterable[Path], option: str) -> None:
    """Refuse to replace a file unless its head names `maker`, as that command's results do."""
    for target in filter(Path.exists, targets):
        with target.open("rb") as file:
            if maker.encode() not in file.read(_HEAD_BYTES):
                raise InputError(
                    f"a result would replace {target}, which `{maker}` did not write. "
                    f"Choose another {option}, or remove that file."
                )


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
