"""From a picture to its labels: a method finds the items, and then the defects inside them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from cropline_models.masks import DEFECT, ITEM, STEM_END, Mask
from cropline_models.measure.pixels import Array, Box, box_of, fitted, picked, reduced
from cropline_models.measure.spots import find_regions
from cropline_models.measure.view import label_picture
from cropline_models.pictures import Bgr
from cropline_models.segmentation.backdrop import backdrop_from_border, sound_skin
from cropline_models.segmentation.catalogue import FOUR_REGIONS, VEGETATION
from cropline_models.segmentation.methods import FINE_PX, METHODS, Method
from cropline_models.segmentation.outputs import MASK
from cropline_models.segmentation.parting import basins
from cropline_models.segmentation.pixel_classes import SAMPLE_PIXELS
from cropline_models.segmentation.subject import SURE, Subject, disc, solid
from cropline_models.vegetation import find_vegetation

# Least differences in Y, Cr and Cb: of an item from its backdrop, and of a defect from the skin.
# Glare moves Cb the most.
ITEM_LIMITS, DEFECT_LIMITS = (40, 12, 12), (40, 8, 24)
# On skin darker than this even black rot differs by few levels, so the limit in Y shrinks with it.
LIT_SKIN_LEVEL, MIN_LIGHT = 170, 0.4
MOTTLING = 3  # A defect also differs by this many times as much as the median pixel does.
RIM_SHARE = 0.03  # Of an item's size. There its colour mixes with the backdrop's.
# Of the largest item and of the picture: anything smaller is a crumb.
MIN_SHARE_OF_LARGEST, MIN_SHARE_OF_PICTURE = 0.05, 0.0002
MIN_SIDE_PX, PARTING_PX = 16, 160
REGION_GREYS = np.array([0, 85, 255, 170], np.uint8)  # Background, normal, spot and halo.


class Labelled(NamedTuple):
    labels: Mask  # At the picture's own size.
    draw: Callable[[], Array]  # The method's own kind of output, at the size that it worked at.


Labeller: TypeAlias = Callable[[Bgr], Labelled]


def labeller(name: str, empty: Bgr | None = None) -> Labeller:
    """`empty` shows the scene without items. Failing that, a picture's border stands for it."""
    if name in METHODS:
        scene = None if empty is None else _at_working_size(empty, METHODS[name])
        return partial(_in_two_passes, METHODS[name], scene)
    return {VEGETATION: _plants, FOUR_REGIONS: _four_regions}[name]


def as_labelled(labels: Mask) -> Labelled:
    return Labelled(labels, lambda: REGION_GREYS[labels])


def _plants(bgr: Bgr) -> Labelled:
    plants = find_vegetation(bgr)
    return Labelled(plants.view(np.uint8), partial(MASK.drawing, plants))


def _four_regions(bgr: Bgr) -> Labelled:
    """What `measure` sees. A stem end and a halo are parts of the item, and not defects."""
    labels = label_picture(bgr)
    np.putmask(labels, labels == STEM_END, ITEM)

    def draw() -> Array:
        small = reduced(bgr, FINE_PX)
        marks = picked(labels, small)
        spots = (marks == DEFECT).view(np.uint8)
        return REGION_GREYS[find_regions(small, np.minimum(marks, ITEM), spots=spots)]

    return Labelled(labels, draw)


def _in_two_passes(method: Method, empty: Array | None, bgr: Bgr) -> Labelled:
    picture = _at_working_size(bgr, method)
    if empty is None:
        subject = Subject(picture, backdrop_from_border(picture), ITEM_LIMITS)
    else:
        subject = Subject(picture, cv2.resize(empty, picture.shape[1::-1]), ITEM_LIMITS, SURE)
    output = method.run(subject)
    items = _items(method.output.item(output, subject))
    whole, inner = np.zeros((2, *picture.shape[:2]), np.uint8)
    skins = np.full_like(picture, 128)
    for box, own in items:
        whole[box] |= own
        for fruit in _fruit_in(own):
            inner[box] |= cv2.erode(fruit, disc(RIM_SHARE * min(own.shape)), borderValue=(0,))
            cv2.copyTo(sound_skin(picture[box], fruit), fruit, skins[box])
    labels, box = fitted(whole, bgr), box_of(whole)
    if min(whole[box].shape) >= MIN_SIDE_PX and inner.any():
        inside = cv2.copyTo(picture[box], inner[box], skins[box].copy())
        limits = _defect_limits(inside, skins[box], inner[box])
        inner[box] &= method.find(Subject(inside, skins[box], limits))
        labels = labels + (labels & fitted(inner, bgr))
    return Labelled(labels, partial(method.output.drawing, output))


def _defect_limits(picture: Array, skin: Array, inner: Mask) -> tuple[int, int, int]:
    """A streaked apple or a ripening tomato varies more than a leaf's lesions do."""
    sample = np.flatnonzero(inner)[:: 1 + cv2.countNonZero(inner) // SAMPLE_PIXELS]
    seen, sound = (each[np.unravel_index(sample, inner.shape)] for each in (picture, skin))
    light = np.clip(np.median(sound[:, 0]) / LIT_SKIN_LEVEL, MIN_LIGHT, 1)
    varying = MOTTLING * np.median(cv2.absdiff(seen, sound), axis=0)
    y, cr, cb = np.maximum(np.multiply(DEFECT_LIMITS, (light, 1, 1)), varying).astype(int).tolist()
    return y, cr, cb


def _at_working_size(bgr: Bgr, method: Method) -> Array:
    small = reduced(bgr, method.side_px)
    size = [max(side_px, MIN_SIDE_PX) for side_px in small.shape[1::-1]]
    return cv2.cvtColor(cv2.resize(small, size), cv2.COLOR_BGR2YCrCb)


def _fruit_in(shape: Mask) -> list[Mask]:
    """Fruit that touch each have their own colour. Otherwise one would be a defect of the other."""
    small = np.pad(reduced(shape, PARTING_PX), 1)
    numbers = picked(basins(small, min(small.shape) / 6)[1:-1, 1:-1], shape) * shape
    parts = [(numbers == number).view(np.uint8) for number in range(1, numbers.max() + 1)]
    return parts if len(parts) > 1 and all(map(np.any, parts)) else [shape]


def _items(found: Array) -> list[tuple[Box, Mask]]:
    """The box of each solid shape that is large enough, and its mask in that box."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(solid(found.view(np.uint8)))
    largest = stats[1:, cv2.CC_STAT_AREA].max(initial=0)
    least = max(MIN_SHARE_OF_LARGEST * largest, MIN_SHARE_OF_PICTURE * found.size)
    boxes = {
        number: np.s_[y : y + height, x : x + width]
        for number, (x, y, width, height, area) in enumerate(stats.tolist())
        if number and area >= least
    }
    return [(box, (numbers[box] == number).view(np.uint8)) for number, box in boxes.items()]
