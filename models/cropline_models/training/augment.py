"""The ways in which a training picture is shown to the network. None shifts its hue."""

from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np

from cropline_models.crop import to_square
from cropline_models.masks import Mask
from cropline_models.pictures import Bgr
from cropline_models.training.camera import through_a_camera

MAX_SHOWINGS = 8

_SIZES_PX = ((160, 190), (105, 135), (190, 230), (135, 160))
_MAX_BELT_PX = 2
_MAX_TRIM = 0.15  # Of each side. Closer views lose too many small blemishes.
_EXPOSURES = (0.85, 0.93, 1.08, 1.17)
_GLARE = (1.2, 1.9)


def showings(
    picture: Bgr, side_px: int, count: int, seed: int, first: int = 0, trim: bool = False
) -> Iterator[Bgr]:
    """Network inputs for one picture: first as it is, then in turns and mirror images.

    The mirror images get another size, exposure and camera, and a sliver of belt, like crops on
    the line. Texture statistics would otherwise take a softer picture for another surface.
    With `trim` the later showings lose their margins, so that sizes and places vary.
    """
    random = np.random.default_rng(seed)
    square = to_square(picture, side_px)
    source = picture if max(picture.shape) <= 2 * side_px else to_square(picture, 2 * side_px)
    exposures = random.permutation(_EXPOSURES)
    for index in range(first, first + count):
        turns, mirrored = divmod(index, 2)
        seen = _trimmed(source, random) if trim and turns >= 2 else source
        if not mirrored:
            shown = square if seen is source else to_square(seen, side_px)
        else:
            shown = to_square(_as_on_the_line(seen, _SIZES_PX[turns], random), side_px)
            shown = cast(Bgr, cv2.flip(cv2.convertScaleAbs(shown, alpha=exposures[turns]), 1))
            shown = through_a_camera(shown, random)
        for _ in range(turns):
            shown = cast(Bgr, cv2.rotate(shown, cv2.ROTATE_90_CLOCKWISE))
        yield shown


def one_showing(picture: Bgr, side_px: int, seed: int) -> Bgr:
    """Seeds in a row give each kind of showing in turn."""
    return next(showings(picture, side_px, 1, seed, first=seed % MAX_SHOWINGS))


def _trimmed(picture: Bgr, random: np.random.Generator) -> Bgr:
    rows, columns = picture.shape[:2]
    cuts_px = random.uniform(0, _MAX_TRIM, 4) * (rows, rows, columns, columns)
    top, bottom, left, right = cuts_px.astype(int)
    return picture[top : rows - bottom, left : columns - right]


def _as_on_the_line(picture: Bgr, sizes_px: tuple[int, int], random: np.random.Generator) -> Bgr:
    size_px = int(random.integers(*sizes_px))
    interpolation = cv2.INTER_AREA if random.random() < 0.5 else cv2.INTER_LINEAR
    small = cv2.resize(picture, (size_px, size_px), interpolation=interpolation)
    top, bottom, left, right = random.integers(0, _MAX_BELT_PX + 1, 4).tolist()
    belt = random.integers(0, 160, 3).tolist()
    framed = cv2.copyMakeBorder(small, top, bottom, left, right, cv2.BORDER_CONSTANT, value=belt)
    return cast(Bgr, framed)


def showing_with_mask(
    picture: Bgr, mask: Mask, side_px: int, index: int, seed: int | np.integer
) -> tuple[Bgr, Mask]:
    """First as it is. Odd showings are cut to the item, as on the line, and are less sharp."""
    random = np.random.default_rng(seed)
    turns, tight = divmod(index, 2)
    if tight and mask.any():
        left, top, width, height = cv2.boundingRect(mask)
        margin_px = random.integers(0, 1 + max(width, height) // 12, 4) * random.integers(2)
        rows = slice(max(top - margin_px[0], 0), top + height + margin_px[1])
        columns = slice(max(left - margin_px[2], 0), left + width + margin_px[3])
        size_px = int(random.integers(_SIZES_PX[1][0], 2 * side_px))
        picture, mask = to_square(picture[rows, columns], size_px), mask[rows, columns]
    square = to_square(picture, side_px)
    truth = cast(Mask, cv2.resize(mask, square.shape[:2], interpolation=cv2.INTER_NEAREST_EXACT))
    if index:
        exposure = random.uniform(*(_GLARE if random.random() < 0.15 else _EXPOSURES[::3]))
        square = cast(Bgr, cv2.convertScaleAbs(square, alpha=exposure))
    mirror = -1 if index and random.random() < 0.5 else 1
    return np.rot90(square, turns)[::mirror].copy(), np.rot90(truth, turns)[::mirror].copy()
