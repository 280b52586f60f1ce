"""Reads a TOML file into its schema, or names the key that is wrong and the remedy."""

import difflib
import os
import re
import reprlib
import tomllib
import unicodedata
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo
from pydantic_core import ErrorDetails

from cropline_models.errors import InputError
from cropline_models.reading import read_text

# tomllib's time grows with the square of a key's length, and it can't take endless numbers.
MAX_LINE_LENGTH = 3000
_MOST_PROBLEMS_SHOWN = 20
_WINDOWS_PATH = "Write / between folders, not a backslash."
_ADVICE_BY_SLIP = {
    "[\u2018-\u201f\u00ab\u00bb]": 'Write straight quotes, ", not curly ones.',
    r'"[^"]*\\': _WINDOWS_PATH,
    r"=\s*-?\d+,\d": "Write a number like 1200.5: a decimal point, and no commas.",
    "[\u00a0\u2000-\u200f\u202f\u2212\ufeff]": "Type the line again: it has an odd space or dash.",
    "\r.": "Save it with Windows or Unix line ends.",
}

Schema = TypeVar("Schema", bound=BaseModel)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    # TOML reads the \n of "models\new.onnx" as a new line.
    if re.search(r"[\\\x00-\x1f]", str(path)):
        raise ValueError(f"a path can't hold a backslash or a control character. {_WINDOWS_PATH}")
    return Path(info.context or "") / os.path.expanduser(path)  # noqa: PTH111  # Never raises.


File = Annotated[Path, Field(strict=False), AfterValidator(_beside_the_file)]
# Accents can be spelt in two ways, and a model's classes have the composed one.
ClassName = Annotated[str, AfterValidator(lambda name: unicodedata.normalize("NFC", name))]


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE_LENGTH:
            advice = _advice(line[:MAX_LINE_LENGTH]) or "Is it the right file?"
            raise InputError(f"{path}: line {number} is over {MAX_LINE_LENGTH} letters. {advice}")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Is it the right file?") from None
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+), column \d+\)$", str(error))
        advice = _advice(lines[int(at[1]) - 1 if at else -1]) or "Correct that line."
        raise InputError(f"{path} is not valid TOML: {error}. {advice}") from None


def _advice(line: str) -> str | None:
    """The line itself is not shown, since it may hold a password."""
    return next((text for slip, text in _ADVICE_BY_SLIP.items() if re.search(slip, line)), None)


def require_format(table: dict[str, Any], path: Path, newest: int) -> None:
    version = table.get("format")
    if isinstance(version, int) and version > newest:
        raise InputError(f"{path} has format {version}, from a newer cropline. Upgrade cropline.")


def validated(kind: type[Schema], table: dict[str, Any], path: Path, writer: str) -> Schema:
    """Relative paths start at the file's folder. `writer` is what gives an example."""
    try:
        return kind.model_validate(table, context=path.absolute().parent)
    except ValidationError as error:
        schema = kind.model_json_schema(mode="serialization")
        raise refusal(path, [_explain(schema, each, writer) for each in error.errors()]) from None


def refusal(path: Path, problems: list[str]) -> InputError:
    if (more := len(problems) - _MOST_PROBLEMS_SHOWN) > 0:
        problems = [*problems[:_MOST_PROBLEMS_SHOWN], f"And {more} more."]
    separator = "\n  " if len(problems) > 1 else " "
    return InputError(separator.join([f"{path}:", *problems]))


def key_text(parts: tuple[str | int, ...]) -> str:
    """Tables count from 1, as a person reading the file would count them."""
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in parts)[1:]


def _explain(schema: dict[str, Any], error: ErrorDetails, writer: str) -> str:
    key = key_text(tuple(part for part in error["loc"] if part != "[key]"))
    match error["type"]:
        case "extra_forbidden":
            known = _keys_of(schema, [part for part in error["loc"][:-1] if isinstance(part, str)])
            near = difflib.get_close_matches(str(error["loc"][-1]).lower(), known, n=1)
            remedy = f"Did you mean {near[0]}?" if near else f"Known here: {', '.join(known)}."
            return f"{key} is not a known key. {remedy}"
        case "missing":
            return f"{key} is missing. Add it; {writer} gives an example."
        case "value_error":  # The value isn't shown, since a broker's URL may hold a password.
            return f"{key}: {error['ctx']['error']}".removeprefix(": ")
        case "string_pattern_mismatch":
            advice = "Use up to 64 letters, digits, '-', '_' and '.', a letter or digit first"
        case "list_type" if isinstance(error["input"], dict):
            return f"{key} can occur several times, so write it as [[{key}]]."
        case "model_type":
            return f"{key} must be one table with keys of its own, as {writer} gives it."
        case "int_type" | "float_type" | "bool_type" if isinstance(error["input"], str):
            advice = "Write it without quotes"
        case "path_type":
            advice = "Give a path, in quotes"
        case "string_type":
            return f"{key} must be one text, in quotes."
        case "too_long":
            return f"{key} has too many entries: at most {error['ctx']['max_length']} are allowed."
        case _:
            advice = error["msg"].replace("Input should", "It should")
    return f"{key} = {reprlib.repr(error['input'])}: {advice}."


def _keys_of(schema: dict[str, Any], tables: list[str]) -> list[str]:
    node = schema
    for table in tables:
        # In some tables the user chooses the keys.
        any_key = node.get("patternProperties", {"": node.get("additionalProperties")}).values()
        field = node.get("properties", {}).get(table) or next(iter(any_key))
        node = field.get("items") or field.get("anyOf", field.get("allOf", [field]))[0]
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    return list(node["properties"])
