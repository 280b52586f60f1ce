"""Extra columns, such as temperature and humidity, from a CSV file or the command line."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cropline_models.classical.sample import Array
from cropline_models.dataset import as_text
from cropline_models.errors import InputError
from cropline_models.limits import MAX_CSV_BYTES
from cropline_models.reading import read_text

KEY_COLUMN = "picture"
_HEADER = re.compile(rf'(^|[,;\t]) *"? *{KEY_COLUMN} *"? *([,;\t]|$)', re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_UNKNOWN = ("", "na", "n/a", "#n/a", "nan")  # As R, spreadsheets and numpy write it.
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True)
class Extras:
    columns: tuple[str, ...]
    rows: Array
    """Pictures by columns, NaN where a value is not known."""


def no_extras(pictures: int) -> Extras:
    return Extras((), np.empty((pictures, 0), np.float32))


def read_extras(file: Path | None, paths: Sequence[Path], values: Iterable[str] = ()) -> Extras:
    """A row for each picture. `values` are `name=number`, and hold for every picture."""
    extras = no_extras(len(paths)) if file is None else _from_file(file, paths)
    by_column = dict(zip(extras.columns, extras.rows.T, strict=True))
    for value in values:
        name, _, number = value.partition("=")
        if not number.strip():
            raise InputError(f"--value {value} has no number. Write it like temperature=24.")
        where = f"--value {value}"
        by_column[_column(name, where)] = np.full(len(paths), _number(number, where))
    if not by_column:
        return extras
    return Extras(tuple(by_column), np.array(list(by_column.values()), np.float32).T)


def _from_file(file: Path, paths: Sequence[Path]) -> Extras:
    columns, by_key = _read_table(file)
    owners: dict[str, Path] = {}
    rows = []
    for path in paths:
        key, owner = next((each for each in _keys(path) if each[0] in by_key), (None, path))
        if key is None:
            raise InputError(
                f"{file} has no row for {as_text(path)}. Add one, with the cells left empty where "
                "nothing is known."
            )
        if owners.setdefault(key, owner) != owner:
            raise InputError(
                f"{file}: '{key}' could be {as_text(owners[key])} or {as_text(owner)}. "
                "Give more of the path."
            )
        rows.append(by_key[key])
    return Extras(columns, np.array(rows, np.float32))


def _keys(path: Path) -> Iterator[tuple[str, Path]]:
    """The ends of the picture's path, longest first, and then those of its folder's."""
    for owner in (path.absolute(), path.absolute().parent):
        for start in range(len(owner.parts)):
            yield as_text(Path(*owner.parts[start:])), owner


def _read_table(file: Path) -> tuple[tuple[str, ...], dict[str, list[float]]]:
    lines = read_text(file, MAX_CSV_BYTES).splitlines()
    # A title may stand above the header.
    skipped = next((n for n, line in enumerate(lines) if _HEADER.search(line)), 0)
    delimiter = max(",;\t", key="".join(lines[skipped : skipped + 1]).count)
    reader = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True)
    try:
        table = [(skipped + reader.line_num, row) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise InputError(
            f"{file}, line {skipped + reader.line_num}: {error}. Save it again as CSV."
        ) from None
    heads = [cell.strip().casefold() for cell in table[0][1]] if table else []
    named = {place: _column(head, str(file)) for place, head in enumerate(heads) if head}
    if KEY_COLUMN not in heads or not 1 < len(named) == len(set(named.values())):
        raise InputError(
            f"{file} must start with a line that names each column once, such as "
            f"{KEY_COLUMN},temperature,humidity."
        )
    key_place = heads.index(KEY_COLUMN)
    del named[key_place]
    by_key: dict[str, list[float]] = {}
    # Where decimals follow a comma, a point parts the thousands.
    has_comma = ("," in cell for _, row in table[1:] for n, cell in enumerate(row) if n in named)
    thousands = ",." if delimiter == ";" or any(has_comma) else ","
    for line, row in table[1:]:
        where, cells = f"{file}, line {line}", row + [""] * len(heads)
        if "".join(row[len(heads) :]).strip():
            raise InputError(f"{where} has more cells than there are columns. Use decimal points.")
        key = Path(unicodedata.normalize("NFC", cells[key_place].strip().replace("\\", "/")))
        numbers = [_number(cells[n], f"{where}, {name}", thousands) for n, name in named.items()]
        if not np.array_equal(by_key.setdefault(str(key), numbers), numbers, equal_nan=True):
            raise InputError(f"{where} gives {key} other values than before. Keep one row.")
    return tuple(named.values()), by_key


def _column(name: str, where: str) -> str:
    if "." in name or not name.strip():
        raise InputError(f"{where}: '{name}' can't name an extra column. Use a word with no dot.")
    return unicodedata.normalize("NFC", name.strip().casefold())


def _number(cell: str, where: str, thousands: str = ",") -> float:
    if (text := cell.strip().replace("\N{MINUS SIGN}", "-")).casefold() in _UNKNOWN:
        return math.nan
    if _MAYBE_THOUSANDS.fullmatch(text) and text[-4] in thousands:
        raise InputError(
            f"{where}: '{text}' could be thousands or decimals. Write {text[:-4]}{text[-3:]}, or "
            f"{text}0."
        )
    if _NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        if abs(number) < 1e30:
            return number
    raise InputError(
        f"{where}: '{text}' is not a plain number. Write it like 1013.5, with no unit. Leave it "
        "empty if it is not known, and delete columns of text."
    )
