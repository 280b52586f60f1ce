"""Reading a small file that a person has written."""

from pathlib import Path

from cropline_models.errors import InputError

MAX_BYTES = 10_000_000


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB. Is it the right file?")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
