"""Writes a measurement into the config, and leaves its comments and layout as they are."""

import logging
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from cropline_edge.config.load import parse_draft
from cropline_models.files import write_atomically
from cropline_models.reading import read_text
from cropline_models.toml_file import key_text

Key = tuple[str | int, ...]
"""Such as ("camera", 0, "field_mm")."""

log = logging.getLogger(__name__)


def write_values(path: Path, values: dict[Key, object]) -> dict[str, object]:
    """Return the values by their keys as a person would write them."""
    document = tomlkit.parse(read_text(path))
    replaced = {}
    for (*parents, name), value in values.items():
        table: Any = document
        for part in parents:
            table = (
                table[part] if isinstance(part, int) else table.setdefault(part, tomlkit.table())
            )
        if (before := table.get(name)) not in (None, value):
            replaced[key_text((*parents, name))] = before
        table[name] = value
    text = tomlkit.dumps(document)
    parse_draft(tomllib.loads(text), path)
    write_atomically(path, text.encode(), like=path.stat())
    for key, before in replaced.items():
        log.info("%s was %s.", key, before)
    return {key_text(key): value for key, value in values.items()}
