"""The methods' names, kinds and fitness for a station. Configs and `--help` read this."""

import difflib
import re
from enum import StrEnum
from typing import NamedTuple

from cropline_models.errors import InputError


class Kind(StrEnum):
    CLASSES = "pixel classes"
    EDGES = "edges"
    REGIONS = "regions"
    HIERARCHY = "hierarchy"


class Entry(NamedTuple):
    kind: Kind
    unfit: str | None = None  # Why a station can't use it.


_CLUSTERS = "clusters each frame anew, which takes too long"
_SOLVES = "solves a graph for each frame, which takes too long"
_MERGES = "merges regions one by one, which takes too long"

BACKGROUND, WATERSHED = "background", "watershed"
VEGETATION, FOUR_REGIONS = "vegetation", "four-regions"
CATALOGUE = {
    BACKGROUND: Entry(Kind.CLASSES),
    "otsu": Entry(Kind.CLASSES),
    "kapur": Entry(Kind.CLASSES),
    "adaptive": Entry(Kind.CLASSES),
    "colour-index": Entry(Kind.CLASSES),
    VEGETATION: Entry(Kind.CLASSES, "misses whatever is not green, such as a rotten fruit"),
    "k-means": Entry(Kind.CLASSES, _CLUSTERS),
    "fuzzy-c-means": Entry(Kind.CLASSES, _CLUSTERS),
    FOUR_REGIONS: Entry(Kind.CLASSES, "measures an item that has been found, and can't find it"),
    "sobel": Entry(Kind.EDGES),
    "canny": Entry(Kind.EDGES),
    "fuzzy-edges": Entry(Kind.EDGES),
    WATERSHED: Entry(Kind.REGIONS),
    "region-growing": Entry(Kind.REGIONS, "takes too long on a cluttered frame"),
    "split-and-merge": Entry(Kind.REGIONS, _MERGES),
    "grabcut": Entry(Kind.REGIONS, _SOLVES),
    "random-walker": Entry(Kind.REGIONS, _SOLVES),
    "normalised-cut": Entry(Kind.REGIONS, _SOLVES),
    "region-adjacency": Entry(Kind.REGIONS, _MERGES),
    "divide-and-link": Entry(Kind.HIERARCHY, _SOLVES),
    "fuzzy-boundary": Entry(Kind.HIERARCHY, _SOLVES),
}
STATION_METHODS = tuple(name for name, entry in CATALOGUE.items() if not entry.unfit)
_OTHER_NAMES = {
    "background-difference": BACKGROUND,
    "adaptive-threshold": "adaptive",
    "fcm": "fuzzy-c-means",
    "ncut": "normalised-cut",
    "rag": "region-adjacency",
}


def method_named(text: str) -> str:
    """Take any case, American spelling, and spaces or underscores for the hyphens."""
    known = _OTHER_NAMES | {name: name for name in CATALOGUE}
    by_letters = {_letters(spelling): name for spelling, name in known.items()}
    if name := by_letters.get(_letters(text)):
        return name
    near = difflib.get_close_matches(_letters(text), by_letters, n=1)
    hint = f"Did you mean {by_letters[near[0]]}? " if near else ""
    raise InputError(f"{text!r} is not a method. {hint}Choose from {', '.join(CATALOGUE)}.")


def station_method(text: str) -> str:
    name = method_named(text)
    if unfit := CATALOGUE[name].unfit:
        raise InputError(
            f"a station can't use {name}: it {unfit}. Choose from {', '.join(STATION_METHODS)}."
        )
    return name


def _letters(text: str) -> str:
    british = text.casefold().replace("color", "colour").replace("ized", "ised")
    return "".join(word for word in re.split(r"[\W_]", british) if word != "and")
