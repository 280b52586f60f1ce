"""Finding copies of a picture: exact, saved again, resized, turned or mirrored.

Two fruit on one belt have the same outline and colour, so a match also needs the same fine detail.
Pictures that have none match only if every pixel does.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_models.pictures import Bgr

Fingerprint: TypeAlias = bytes
"""A small grey picture, a smaller one in colour, and a checksum of all the pixels."""

_GREY_PX, _COLOUR_PX = 32, 8
_CHECKSUM_BYTES = 4
_FREQUENCIES = 6
_CANDIDATES = 3
_BLOCK = 256

# The most by which a copy differs, in levels of 255.
_MEAN_LEVELS = 1.5
_SUMMARY_LEVELS = 3.5
_COLOUR_LEVELS = 15
_GREY_LEVELS = 60

_OUTLINE_SHARE = 0.25  # Of the strongest edge.
_LEAST_SKIN_CELLS = 200
_FAINT_LEVELS, _DETAIL_LEVELS = 0.3, 3  # Less detail proves nothing, and more proves no more.
_MIN_DETAIL_MATCH = 0.55


def fingerprint(bgr: Bgr) -> Fingerprint:
    small = cv2.resize(bgr, (_GREY_PX, _GREY_PX), interpolation=cv2.INTER_AREA)
    colour = cv2.resize(small, (_COLOUR_PX, _COLOUR_PX), interpolation=cv2.INTER_AREA)
    checksum = zlib.crc32(np.ascontiguousarray(bgr).data).to_bytes(_CHECKSUM_BYTES)
    return cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).tobytes() + colour.tobytes() + checksum


def duplicate_groups(fingerprints: Sequence[Fingerprint]) -> list[int]:
    """For each picture, the index of the first that it is a copy of, or else its own."""
    first: dict[Fingerprint, int] = {}
    links = [(first.setdefault(each, index), index) for index, each in enumerate(fingerprints)]
    distinct, indices = list(first), list(first.values())
    links += [
        (indices[one], indices[other])
        for one, other in _candidates(distinct)
        if _is_copy(distinct[one], distinct[other])
    ]
    return join(len(fingerprints), links)


def merge_groups(*groupings: Sequence[int]) -> list[int]:
    """Group the things that any of these groupings puts together, numbered by their first."""
    links = []
    for groups in groupings:
        first: dict[int, int] = {}
        links += [(first.setdefault(group, index), index) for index, group in enumerate(groups)]
    return join(len(groupings[0]), links)


def join(count: int, links: Sequence[tuple[int, int]]) -> list[int]:
    """For each number below `count`, the lowest that it is linked to, however indirectly."""
    lowest = list(range(count))

    def find(index: int) -> int:
        while lowest[index] != index:
            lowest[index] = lowest[lowest[index]]
            index = lowest[index]
        return index

    for link in links:
        low, high = sorted(map(find, link))
        lowest[high] = low
    return [find(index) for index in range(count)]


def _candidates(fingerprints: Sequence[Fingerprint]) -> Iterator[tuple[int, int]]:
    """Pair each picture with the few most like it among those a little darker."""
    if not fingerprints:
        return
    summaries = np.array([_summary(each) for each in fingerprints])
    order = np.argsort(summaries[:, 0], kind="stable")
    summaries = summaries[order] - summaries.mean(axis=0)
    squares = (summaries**2).sum(axis=1)
    for start in range(0, len(order), _BLOCK):
        rows = np.arange(start, min(start + _BLOCK, len(order)))
        low = int(np.searchsorted(summaries[:, 0], summaries[start, 0] - _MEAN_LEVELS))
        window = slice(low, rows[-1] + 1)
        distances = (-2 * summaries[rows]) @ summaries[window].T
        distances += squares[window]
        distances[:, start - low :][rows[:, None] <= rows] = np.inf
        for _ in range(_CANDIDATES):
            nearest = distances.argmin(axis=1)
            near = distances[rows - start, nearest] + squares[rows] <= _SUMMARY_LEVELS**2
            yield from zip(order[rows[near]], order[low + nearest[near]], strict=True)
            distances[rows - start, nearest] = np.inf


def _summary(each: Fingerprint) -> NDArray[np.float32]:
    """Mean brightness, then the strength of coarse waves, which no turn or mirror changes."""
    waves = np.abs(cv2.dct(_unpack(each)[0])[:_FREQUENCIES, :_FREQUENCIES])
    return np.asarray((waves + waves.T).ravel() / (2 * _GREY_PX), np.float32)


def _is_copy(one: Fingerprint, other: Fingerprint) -> bool:
    (grey, colour), (other_grey, other_colour) = _unpack(one), _unpack(other)
    return any(
        cv2.norm(colour, turned_colour, cv2.NORM_INF) <= _COLOUR_LEVELS
        and cv2.norm(grey, turned_grey, cv2.NORM_INF) <= _GREY_LEVELS
        and _detail_match(grey, turned_grey) >= _MIN_DETAIL_MATCH
        for turned_grey, turned_colour in zip(_turns(other_grey), _turns(other_colour), strict=True)
    )


def _detail_match(one: NDArray[np.float32], other: NDArray[np.float32]) -> float:
    """1 for the same detail away from outlines, and 0 for other detail or for none."""
    steps = cv2.morphologyEx(one + other, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    skin = steps <= max(_OUTLINE_SHARE * steps.max(), np.sort(steps, None)[_LEAST_SKIN_CELLS])
    one, other = (
        (grey - cv2.blur(grey, (3, 3)))[skin].clip(-_DETAIL_LEVELS, _DETAIL_LEVELS)
        for grey in (one, other)
    )
    return float(2 * one @ other / (one @ one + other @ other + _FAINT_LEVELS**2 * len(one)))


def _turns(square: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
    for each in (square, square.swapaxes(0, 1)):
        yield from (each, each[::-1], each[:, ::-1], each[::-1, ::-1])


def _unpack(each: Fingerprint) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    levels = np.frombuffer(each[:-_CHECKSUM_BYTES], np.uint8).astype(np.float32)
    grey, colour = levels[: _GREY_PX**2], levels[_GREY_PX**2 :]
    return grey.reshape(_GREY_PX, _GREY_PX), colour.reshape(_COLOUR_PX, _COLOUR_PX, 3)
