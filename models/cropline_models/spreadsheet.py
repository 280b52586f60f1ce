"""CSV that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable


def to_csv(rows: Iterable[Iterable[object]]) -> str:
    """The text of a UTF-8 file. Numbers stay numbers, and no text is taken for a formula."""
    text = io.StringIO()
    # Quoting all text keeps a cell whole where the spreadsheet splits at semicolons.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return "\ufeff" + text.getvalue()  # Without the mark, Excel garbles accents.


def _inert(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
