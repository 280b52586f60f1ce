"""Reads a config file, or says what is wrong with it."""

import difflib
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from cropline_edge.config.checks import pins_used_once, problems_in
from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.config.schema import FORMAT, Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.config.stand import StandConfig
from cropline_models.errors import InputError

MAX_CONFIG_BYTES = 1_000_000
CONFIG_BY_RIG: dict[str, type[Config]] = {
    "conveyor": ConveyorConfig,
    "stand": StandConfig,
    "sprayer": SprayerConfig,
}


def load_config(path: Path, *, shadow: bool = False) -> Config:
    """Return a config that passed every check. Its relative paths start at the file's folder."""
    table = _read(path)
    if shadow and isinstance(table.get("station"), dict):
        table["station"]["shadow"] = True
    return parse_config(table, path)


def data_dir_of(path: Path) -> Path:
    """Skip the checks across keys, so that a half-changed machine's records can be read."""
    return _validate(_read(path), path).station.data_dir


def load_draft(path: Path) -> Config:
    """Return a config that is safe to claim pins with, although its distances may be guesses."""
    return parse_draft(_read(path), path)


def parse_draft(table: dict[str, Any], path: Path) -> Config:
    config = _validate(table, path)
    if problems := list(pins_used_once(config)):
        raise _refusal(path, problems)
    return config


def parse_config(table: dict[str, Any], path: Path) -> Config:
    config = _validate(table, path)
    if problems := problems_in(config):
        raise _refusal(path, problems)
    return config


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is over 1 MB, too large for a config. Is it the right file?")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _validate(table: dict[str, Any], path: Path) -> Config:
    version = table.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path} has format {version}, from a newer cropline. Upgrade cropline.")
    rig = CONFIG_BY_RIG.get(str(table.get("rig")))
    if rig is None:
        choices = " or ".join(f'rig = "{name}"' for name in CONFIG_BY_RIG)
        raise InputError(f"{path} must say {choices}. `cropline init` writes an example.")
    try:
        return rig.model_validate(table, context=path.absolute().parent)
    except ValidationError as error:
        raise _refusal(path, [_explain(rig, details) for details in error.errors()]) from None


def _refusal(path: Path, problems: list[str]) -> InputError:
    separator = "\n  " if len(problems) > 1 else " "
    return InputError(separator.join([f"{path}:", *problems]))


def key_text(parts: tuple[str | int, ...]) -> str:
    """Tables count from 1, as a person reading the file would count them."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts)[1:]


def _explain(rig: type[Config], error: ErrorDetails) -> str:
    key = key_text(error["loc"])
    match error["type"]:
        case "extra_forbidden":
            known = _keys_of(rig, [part for part in error["loc"][:-1] if isinstance(part, str)])
            near = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1)
            remedy = f"Did you mean {near[0]}?" if near else f"Known here: {', '.join(known)}."
            return f"{key} is not a known key. {remedy}"
        case "missing":
            return f"{key} is missing. Add it; `cropline init` writes an example."
        case "value_error":  # The value isn't shown, since a broker's URL may hold a password.
            return f"{key}: {error['ctx']['error']}"
        case "string_pattern_mismatch":
            advice = "Use up to 64 letters, digits, '-', '_' and '.'"
        case "list_type" if isinstance(error["input"], dict):
            return f"{key} can occur several times, so write it as [[{key}]]."
        case "model_type":
            return f"{key} must be one table with keys of its own, as `cropline init` writes it."
        case "path_type":
            advice = "Give a path, in quotes"
        case "too_long":
            return f"{key} has too many entries: at most {error['ctx']['max_length']} are allowed."
        case _:
            advice = error["msg"].replace("Input should", "It should")
    return f"{key} = {error['input']!r}: {advice}."


def _keys_of(rig: type[Config], tables: list[str]) -> list[str]:
    schema = rig.model_json_schema(mode="serialization")
    node = schema
    for table in tables:
        field = node["properties"][table]
        reference = field.get("items") or field.get("anyOf", field.get("allOf", [field]))[0]
        node = schema["$defs"][reference["$ref"].rpartition("/")[2]]
    return list(node["properties"])
