"""Reads a TOML file into its schema, or names the key that is wrong and the remedy."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cropline_models.errors import InputError

MAX_BYTES = 1_000_000

Schema = TypeVar("Schema", bound=BaseModel)


def read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{path} is over 1 MB, too large for a config or recipe. Is it the right file?"
        )
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def require_format(table: dict[str, Any], path: Path, newest: int) -> None:
    version = table.get("format")
    if isinstance(version, int) and version > newest:
        raise InputError(f"{path} has format {version}, from a newer cropline. Upgrade cropline.")


def validated(kind: type[Schema], table: dict[str, Any], path: Path, writer: str) -> Schema:
    """Relative paths start at the file's folder. `writer` is the command that gives an example."""
    try:
        return kind.model_validate(table, context=path.absolute().parent)
    except ValidationError as error:
        raise refusal(path, [_explain(kind, each, writer) for each in error.errors()]) from None


def refusal(path: Path, problems: list[str]) -> InputError:
    separator = "\n  " if len(problems) > 1 else " "
    return InputError(separator.join([f"{path}:", *problems]))


def key_text(parts: tuple[str | int, ...]) -> str:
    """Tables count from 1, as a person reading the file would count them."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts)[1:]


def _explain(kind: type[BaseModel], error: ErrorDetails, writer: str) -> str:
    key = key_text(tuple(part for part in error["loc"] if part != "[key]"))
    match error["type"]:
        case "extra_forbidden":
            known = _keys_of(kind, [part for part in error["loc"][:-1] if isinstance(part, str)])
            near = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1)
            remedy = f"Did you mean {near[0]}?" if near else f"Known here: {', '.join(known)}."
            return f"{key} is not a known key. {remedy}"
        case "missing":
            return f"{key} is missing. Add it; {writer} writes an example."
        case "value_error":  # The value isn't shown, since a broker's URL may hold a password.
            return f"{key}: {error['ctx']['error']}"
        case "string_pattern_mismatch":
            advice = "Use up to 64 letters, digits, '-', '_' and '.', a letter or digit first"
        case "list_type" if isinstance(error["input"], dict):
            return f"{key} can occur several times, so write it as [[{key}]]."
        case "model_type":
            return f"{key} must be one table with keys of its own, as {writer} writes it."
        case "path_type":
            advice = "Give a path, in quotes"
        case "too_long":
            return f"{key} has too many entries: at most {error['ctx']['max_length']} are allowed."
        case _:
            advice = error["msg"].replace("Input should", "It should")
    return f"{key} = {error['input']!r}: {advice}."


def _keys_of(kind: type[BaseModel], tables: list[str]) -> list[str]:
    schema = kind.model_json_schema(mode="serialization")
    node = schema
    for table in tables:
        # In some tables the user chooses the keys.
        any_key = node.get("patternProperties", {"": node.get("additionalProperties")}).values()
        field = node.get("properties", {}).get(table) or next(iter(any_key))
        node = field.get("items") or field.get("anyOf", field.get("allOf", [field]))[0]
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    return list(node["properties"])
