"""A signature as a TOML file that people read and edit."""

import difflib
from pathlib import Path
from typing import Literal

import tomlkit
from pydantic import Field

from cropline_models.classical.extraction import Extractor
from cropline_models.classical.signature import Limits, Signature, is_extra
from cropline_models.classical.survey import columns
from cropline_models.errors import InputError
from cropline_models.limits import MAX_CLASSES
from cropline_models.toml_file import ClassName, Section, read_toml, validated

_HEAD = """\
# A disease signature. Change, add or delete any limit or class.
#
# A picture earns the first weight for a value within `strict`, and the second within `loose`.
# The class that earns the greatest share of its weights wins. A name without a dot is an extra
# column, whose value is given with --extra or --value:
#
#   temperature = {strict = [20, 28], loose = [12, inf], weights = [2, 1]}

format_version = 1
"""


class _Extractor(Section):
    version: int
    features: str
    mask: str
    clean: list[str]


class _File(Section):
    format_version: Literal[1]
    extractor: _Extractor
    classes: dict[ClassName, dict[str, Limits]] = Field(min_length=2, max_length=MAX_CLASSES)


def to_toml(signature: Signature, extractor: Extractor) -> str:
    classes = tomlkit.table(is_super_table=True)
    for name, by_column in signature.classes.items():
        table = tomlkit.table()
        for column, limits in by_column.items():
            line = tomlkit.inline_table()
            line.update(limits.model_dump(mode="json"))
            table[column] = line
        classes[name] = table
    return f"{_HEAD}\n{tomlkit.dumps({'extractor': extractor.describe(), 'classes': classes})}"


def read_signature(path: Path) -> tuple[Signature, Extractor]:
    file = validated(_File, read_toml(path), path, "`cropline signature learn`")
    try:
        extractor = Extractor.described(**file.extractor.model_dump())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    known = columns(extractor.features)
    for name, by_column in file.classes.items():
        if not any(sum(limits.weights) for limits in by_column.values()):
            raise InputError(f"{path}: {name} has no limit with a weight. Add one, or delete it.")
        for column in by_column:
            if not is_extra(column) and column not in known:
                (nearest,) = difflib.get_close_matches(column, known, 1, 0)
                raise InputError(
                    f"{path}: {name} has a limit on {column}, which its features don't give. "
                    f"The nearest is {nearest}."
                )
    classes = {
        name: {column.casefold(): limits for column, limits in by_column.items()}
        for name, by_column in file.classes.items()
    }
    return Signature(classes), extractor
