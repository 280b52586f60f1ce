"""The names of an imported model's outputs, in their order."""

import ast
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cropline_models.dataset import as_text
from cropline_models.errors import InputError
from cropline_models.importing.source import Source

_KEYS = ("names", "classes", "class_names", "labels", "label_names", "id2label")
_MAX_BYTES = 1_000_000
_REMEDY = "Give --classes good,rot,scab in the model's order, or a file with one name a line."


def choose_names(
    source: Source, asked: str | None, folders: Sequence[str]
) -> tuple[list[str], str]:
    """The names, and where they came from."""
    metadata = source.session.metadata
    if asked is not None:
        origin = "--classes"
        is_file = os.path.isfile(asked) or asked.lower().endswith((".txt", ".json", ".csv"))  # noqa: PTH113
        text = _read(Path(asked)) if is_file else asked
    elif key := next((key for key in _KEYS if key in metadata), None):
        origin, text = "the model's metadata", metadata[key]
    else:
        return sorted(folders), "the folders, sorted by name"
    names = [as_text(name) for name in _parse(text.strip())]
    if len(names) < 2 or len(set(names)) < len(names) or not all(names):
        raise InputError(f"{origin} does not give two or more different class names. {_REMEDY}")
    return names, origin


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over the limit of 1 MB. {_REMEDY}")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {_REMEDY}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def _parse(text: str) -> list[str]:
    if text.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):  # Ultralytics writes a Python dictionary.
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return _in_order(parse(text))
        return []
    lines = [line for line in text.splitlines() if line.strip()]
    names = [name.strip() for name in (lines if len(lines) > 1 else re.split("[,;]", text))]
    # Some tools number each line.
    bare = [re.fullmatch(rf"{n}[ \t:,;]+(.+)", name) for n, name in enumerate(names)]
    return [match[1] for match in bare if match] if all(bare) else names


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
