"""The names of an imported model's outputs, in their order."""

import ast
import json
import os
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cropline_models.errors import InputError
from cropline_models.importing.source import Source
from cropline_models.limits import MAX_CLASSES
from cropline_models.reading import read_text

_KEYS = ("names", "classes", "class_names", "labels", "label_names", "id2label")
_NUMBERED = r"(?P<n>[0-9]{1,4})[ \t:,;]+(?P<name>.+)", r"(?P<name>.+)[\t:,;] *(?P<n>[0-9]{1,4})"
_REMEDY = "Give --classes good,rot,scab in the model's order, or a file with one name a line."


def choose_names(
    source: Source, asked: str | None, folders: Sequence[str]
) -> tuple[list[str], str]:
    """The names, and where they came from."""
    metadata = source.session.metadata
    if asked is not None:
        return names_from(asked), "--classes"
    if key := next((key for key in _KEYS if key in metadata), None):
        origin = "the model's metadata"
        return _names_in(metadata[key], origin), origin
    return sorted(folders), "the folders, sorted by name"


def names_from(asked: str) -> list[str]:
    """`asked` is the names themselves, or a file of them."""
    is_file = os.path.isfile(asked) or asked.lower().endswith((".txt", ".json", ".csv"))  # noqa: PTH113
    return _names_in(read_text(Path(asked)) if is_file else asked, "--classes")


def _names_in(text: str, origin: str) -> list[str]:
    names = [unicodedata.normalize("NFC", " ".join(name.split())) for name in _parse(text.strip())]
    unfit = any(not name or re.search("[\0-\x1f\ud800-\udfff]", name) for name in names)
    if len(names) < 2 or len(set(names)) < len(names) or unfit:
        raise InputError(f"{origin} does not give two or more different class names. {_REMEDY}")
    if len(names) > MAX_CLASSES:
        raise InputError(f"{origin} gives {len(names)} classes, and the limit is {MAX_CLASSES}.")
    return names


def _parse(text: str) -> list[str]:
    if text.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):  # Ultralytics writes a Python dictionary.
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return _in_order(parse(text))
        return []
    # A spreadsheet quotes cells, and fills rows up with empty ones.
    lines = [line for each in text.splitlines() if (line := each.rstrip(",;\t "))]
    cells = lines if len(lines) > 1 else re.split("[,;\t]", "".join(lines))
    names = [re.sub('["\u201c\u201d]', "", cell).strip() for cell in cells]
    return _by_number(names) or _by_number(names[1:]) or names  # The first may be a header.


def _by_number(lines: Sequence[str]) -> list[str]:
    """The names, if each has its output's number before or after it."""
    for pattern in _NUMBERED:
        found = {int(m["n"]): m["name"] for line in lines if (m := re.fullmatch(pattern, line))}
        if len(lines) > 1 and sorted(found) == list(range(len(lines))):
            return [found[number] for number in sorted(found)]
    return []


def _in_order(value: object) -> list[str]:
    if isinstance(value, list) and all(isinstance(name, str | int) for name in value):
        return [str(name) for name in value]
    if not isinstance(value, dict):
        return []
    if key := next((key for key in _KEYS if isinstance(value.get(key), list | dict)), None):
        return _in_order(value[key])
    if all(isinstance(number, int) for number in value.values()):  # Keras' class_indices.
        value = {number: name for name, number in value.items()}
    by_number = {str(number): name for number, name in value.items()}
    return _in_order([by_number.get(str(number)) for number in range(len(value))])
