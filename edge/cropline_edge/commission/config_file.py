"""Writes a measurement into the config, and leaves its comments and layout as they are."""

import os
import stat
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from cropline_edge.config.load import parse_draft
from cropline_edge.config.toml_file import key_text

Key = tuple[str | int, ...]
"""Such as ("camera", 0, "field_mm")."""


def write_values(path: Path, values: dict[Key, object]) -> dict[str, object]:
    """Return the values by their keys as a person would write them."""
    document = tomlkit.parse(path.read_bytes().decode("utf-8-sig"))
    for (*parents, name), value in values.items():
        table: Any = document
        for part in parents:
            table = (
                table[part] if isinstance(part, int) else table.setdefault(part, tomlkit.table())
            )
        table[name] = value
    text = tomlkit.dumps(document)
    parse_draft(tomllib.loads(text), path)
    target = path.resolve()
    draft, before = target.with_name(f".{target.name}.new"), target.stat()
    # The config may hold a password, so the copy is private until it has the same permissions.
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    if os.geteuid() == 0:
        os.chown(draft, before.st_uid, before.st_gid)
    draft.chmod(stat.S_IMODE(before.st_mode))
    draft.replace(target)
    return {key_text(key): value for key, value in values.items()}
