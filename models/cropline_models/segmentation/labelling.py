"""From a picture to its labels: a method finds the items, and then the defects inside them."""

from typing import NamedTuple

import cv2
import numpy as np

from cropline_models.crop import require_bgr
from cropline_models.masks import Mask
from cropline_models.pictures import Bgr
from cropline_models.segmentation.backdrop import backdrop_from_border
from cropline_models.segmentation.methods import Method
from cropline_models.segmentation.subject import SURE, Array, Subject, disc, filled

# Least differences in Y, Cr and Cb: of an item from its backdrop, and of a defect from the skin.
ITEM_LIMITS, DEFECT_LIMITS = (40, 12, 12), (40, 8, 24)
# Skin may be this much darker or lighter than usual, by the item's curve alone.
SHADING = 0.6, 1.4
RIM_SHARE = 0.03  # Of an item's size. There its colour mixes with the backdrop's.
# Of the largest item and of the picture: anything smaller is a crumb.
MIN_SHARE_OF_LARGEST, MIN_SHARE_OF_PICTURE = 0.05, 0.0002
MIN_SIDE_PX = 16


class Labelled(NamedTuple):
    labels: Mask  # At the picture's own size.
    drawing: Array  # The method's own kind of output, at the size that it worked at.


def label_with(method: Method, bgr: Bgr, empty: Bgr | None = None) -> Labelled:
    """`empty` shows the scene without items. Failing that, the picture's border stands for it."""
    require_bgr(bgr)
    size = working_size(bgr, method.side_px)
    picture = cv2.cvtColor(resized(bgr, size), cv2.COLOR_BGR2YCrCb)
    if empty is None:
        subject = Subject(picture, backdrop_from_border(picture), ITEM_LIMITS)
    else:
        backdrop = cv2.cvtColor(resized(empty, size), cv2.COLOR_BGR2YCrCb)
        subject = Subject(picture, backdrop, ITEM_LIMITS, SURE)
    output = method.run(subject)
    numbers, boxes = _items(method.output.item(output, subject))
    items = np.isin(numbers, list(boxes)).view(np.uint8)
    defects = np.zeros_like(items)
    if boxes:
        skins, inner = _skins(picture, numbers, boxes)
        x, y, width, height = cv2.boundingRect(items)
        box = np.s_[y : y + height, x : x + width]
        if min(width, height) >= MIN_SIDE_PX:
            inside = np.where(inner[box][..., None], picture[box], skins[box])
            defects[box] = method.find(Subject(inside, skins[box], DEFECT_LIMITS)) & inner[box]
    labels = _enlarged(items, bgr)
    labels += labels & _enlarged(defects, bgr)
    return Labelled(labels, method.output.drawing(output))


def working_size(bgr: Bgr, side_px: int) -> tuple[int, int]:
    scale = min(side_px / max(bgr.shape[:2]), 1)
    width_px, height_px = (max(round(scale * px), MIN_SIDE_PX) for px in bgr.shape[1::-1])
    return width_px, height_px


def resized(bgr: Array, size: tuple[int, int]) -> Array:
    # Area resizing is fast only by halves.
    while bgr.shape[1] >= 2 * size[0] and bgr.shape[0] >= 2 * size[1]:
        bgr = cv2.resize(bgr, (bgr.shape[1] // 2, bgr.shape[0] // 2))
    return cv2.resize(bgr, size)


def _items(found: Array) -> tuple[Array, dict[int, tuple[slice, slice]]]:
    """Number the solid shapes, and give the box of each that is large enough."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(filled(found.view(np.uint8)))
    largest = stats[1:, cv2.CC_STAT_AREA].max(initial=0)
    least = max(MIN_SHARE_OF_LARGEST * largest, MIN_SHARE_OF_PICTURE * found.size)
    return numbers, {
        number: np.s_[y : y + height, x : x + width]
        for number, (x, y, width, height, area) in enumerate(stats.tolist())
        if number and area >= least
    }


def _skins(
    picture: Array, numbers: Array, boxes: dict[int, tuple[slice, slice]]
) -> tuple[Array, Array]:
    """What each item would look like if it were sound, and where inside it that can be judged."""
    skins, inner = np.full_like(picture, 128), np.zeros(numbers.shape, bool)
    grey = np.array([0, 128, 128], np.float32)
    for number, box in boxes.items():
        own = numbers[box] == number
        rim = disc(RIM_SHARE * min(own.shape))
        inner[box] |= cv2.erode(own.view(np.uint8), rim, borderValue=(0,)) > 0
        pixels = picture[box][own]
        usual = np.median(pixels[:: len(pixels) // 2000 + 1], axis=0) - grey
        # For each brightness, the usual colour under as much light as would explain it.
        light = (np.arange(256) / max(usual[0], 1)).clip(*SHADING)
        skins[box][own] = (
            (grey + light[:, None] * usual).clip(0, 255).astype(np.uint8)[pixels[:, 0]]
        )
    return skins, inner


def _enlarged(mask: Array, like: Bgr) -> Array:
    """Interpolated, so that an outline does not come out in steps."""
    return cv2.threshold(cv2.resize(mask * 255, like.shape[1::-1]), 127, 1, cv2.THRESH_BINARY)[1]
