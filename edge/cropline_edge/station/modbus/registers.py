"""The register map. Every part is a dict from address to 16-bit word."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

MAP_VERSION = 1
UNKNOWN = 0xFFFF
TEXT_WORDS, COUNTED_GRADES = 16, 32
STATES = ("off", "running", "belt-stopped", "paused", "not-enabled", "fault")
VERDICTS = (None, "pass", "reject", "uninspected")
COUNTS = ("items", "pass", "reject", "uninspected", "late", "sold")

Words = dict[int, int]


class At(IntEnum):
    MAP_VERSION = 0
    HEARTBEAT = 1
    LINE_OK = 2
    STATE = 3
    FLAGS = 4
    ALARMS = 5
    RECIPE = 6
    RECIPE_VERSION = 7
    ANSWERED = 8
    RESULT = 9
    SEQUENCE = 10
    VERDICT = 12
    GRADE = 13
    SIZE = 14
    OUTLET = 15
    LANE = 16
    SCORE = 17
    DIAMETER = 18
    ITEM_RECIPE = 19
    ITEM_FLAGS = 20
    COUNTS = 30
    LOT_NAME = 50
    SHIFT_NAME = 66
    RECIPE_NAME = 82
    GRADE_COUNTS = 100
    COMMAND = 200
    WANTED_RECIPE = 201
    NAME_AS_NUMBER = 202
    NAME = 204
    REQUEST = 220


class Command(IntEnum):
    USE_RECIPE = 1
    START_LOT = 2
    START_LOT_WITH_RECIPE = 3
    END_LOT = 4
    START_SHIFT = 5
    END_SHIFT = 6
    USE_NO_RECIPE = 7


class Result(IntEnum):
    NONE = 0
    DONE = 1
    UNKNOWN_COMMAND = 2
    BAD_NAME = 3
    NO_SUCH_RECIPE = 4
    REFUSED = 5
    NO_ANSWER = 6


def long_words(at: int, values: Sequence[int]) -> Words:
    """The high word comes first, and counts wrap round."""
    return dict(enumerate((word for value in values for word in divmod(value % 2**32, 2**16)), at))


def text_words(at: int, text: str | None) -> Words:
    data = (text or "").encode()[: 2 * TEXT_WORDS].decode(errors="ignore").encode()
    return dict(enumerate(struct.unpack(f">{TEXT_WORDS}H", data.ljust(2 * TEXT_WORDS, b"\0")), at))


def flags(*raised: object) -> int:
    return sum(1 << bit for bit, each in enumerate(raised) if each)


def order_in(words: Words) -> dict[str, Any] | Result:
    """Return what the command block asks of the station, or what is wrong with it."""
    recipe = {"recipe_number": words[At.WANTED_RECIPE]}
    name = _name_in(words)
    orders: dict[int, dict[str, Any]] = {
        Command.USE_RECIPE: recipe,
        Command.START_LOT: {"lot": name},
        Command.START_LOT_WITH_RECIPE: {"lot": name, **recipe},
        Command.END_LOT: {"lot": None},
        Command.START_SHIFT: {"shift": name},
        Command.END_SHIFT: {"shift": None},
        Command.USE_NO_RECIPE: {"recipe": None},
    }
    order = orders.get(words[At.COMMAND])
    if order is None:
        return Result.UNKNOWN_COMMAND
    return Result.BAD_NAME if "" in order.values() else order


def _name_in(words: Words) -> str:
    """Empty if it is no name. A barcode scanner ends its text with a new line."""
    data = b"".join(words[At.NAME + n].to_bytes(2) for n in range(TEXT_WORDS))
    text = data.partition(b"\0")[0].decode(errors="surrogateescape").strip()
    number = words[At.NAME_AS_NUMBER] << 16 | words[At.NAME_AS_NUMBER + 1]
    return (text or str(number or "")) if text.isprintable() else ""
