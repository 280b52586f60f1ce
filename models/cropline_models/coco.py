"""Masks from a COCO file of polygons, as CVAT, Label Studio and Roboflow export it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from cropline_models.dataset import GOOD_NAMES, as_text, match_class
from cropline_models.errors import InputError
from cropline_models.limits import MAX_CLASSES, MAX_COCO_BYTES, MAX_PIXELS
from cropline_models.masks import BACKGROUND, DEFECT, ITEM, NAMES, STEM_END, Mask
from cropline_models.reading import read_text

_MAX_SIDE_PX = 20_000
_ITEM_NAMES = {"item", "fruit", "leaf", "produce", *GOOD_NAMES}
_STEM_END = re.compile(r"(stem|stalk|calyx|pedicel|peduncle|blossom)([-_ ]?end)?s?")
_FINER = 3


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Image(_Part):
    id: int | str
    file_name: str
    # Label Studio gives no size for a picture that nobody has drawn on.
    width: int | None = Field(gt=0, le=_MAX_SIDE_PX)
    height: int | None = Field(gt=0, le=_MAX_SIDE_PX)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if (self.width or 0) * (self.height or 0) > MAX_PIXELS:
            raise ValueError(f"it is over the limit of {MAX_PIXELS // 10**6} megapixels")
        return self


class _Category(_Part):
    id: int | str
    name: str


class _Annotation(_Part):
    image_id: int | str
    category_id: int | str
    segmentation: list[list[float]] | dict[str, Any] = []


class _File(_Part):
    images: list[_Image]
    categories: list[_Category] = Field(max_length=MAX_CLASSES)
    annotations: list[_Annotation]


@dataclass(frozen=True)
class Drawing:
    """One picture's polygons, each with its label."""

    path_parts: tuple[str, ...]
    shape: tuple[int, int]
    polygons: Sequence[tuple[int, NDArray[np.float32]]]

    def __call__(self) -> Mask:
        mask = np.zeros(self.shape, np.uint8)
        for label, corners in sorted(self.polygons, key=lambda each: each[0] or len(NAMES)):
            _fill(mask, corners, label)
        return mask


def _fill(mask: Mask, corners: NDArray[np.float32], label: int) -> None:
    """Label the pixels whose middles lie inside. OpenCV alone would add the outline's too."""
    left, top = np.floor(corners.min(axis=0)).astype(int).clip(0)
    right, bottom = np.ceil(corners.max(axis=0)).astype(int).clip(0)
    part = mask[top:bottom, left:right]
    if part.size:
        fine = np.zeros(np.multiply(part.shape, _FINER), np.uint8)
        cv2.fillPoly(fine, [((corners - (left, top)) * _FINER).astype(np.int32)], 1)
        part[fine[_FINER // 2 :: _FINER, _FINER // 2 :: _FINER] > 0] = label


def read_coco(path: Path, item_names: Iterable[str] = ()) -> tuple[list[Drawing], str]:
    """A drawing for each picture, and a sentence on what each category was taken for."""
    file = _parse(path)
    names = {category.id: category.name for category in file.categories}
    ids = Counter(image.id for image in file.images if image.width and image.height)
    drawn: defaultdict[int | str, list[tuple[str, NDArray[np.float32]]]] = defaultdict(list)
    for number, each in enumerate(file.annotations, 1):
        rings = each.segmentation
        if not isinstance(rings, list) or not rings or any(len(r) % 2 or not r for r in rings):
            raise InputError(
                f"{path}: annotation {number} is not a polygon. Draw polygons, not boxes or brush "
                "strokes, or export the masks as PNG."
            )
        if each.category_id not in names:
            raise InputError(f"{path}: annotation {number} has no known category. Export it again.")
        if ids[each.image_id] != 1:
            raise InputError(
                f"{path}: annotation {number} belongs to {ids[each.image_id]} of the images, not "
                "to one. Export it again."
            )
        corners = (np.clip(r, -_MAX_SIDE_PX, _MAX_SIDE_PX).astype(np.float32) for r in rings)
        drawn[each.image_id] += [(names[each.category_id], c.reshape(-1, 2)) for c in corners]
    labels = _label_categories(path, list(drawn.values()), item_names)
    drawings = [
        Drawing(
            PureWindowsPath(as_text(image.file_name)).parts,
            (image.height, image.width),
            [(labels[name], corners) for name, corners in drawn[image.id]],
        )
        for image in file.images
        if image.width and image.height
    ]
    if bare := [d for d in drawings if d.polygons and ITEM not in dict(d.polygons)]:
        items = " or ".join(name for name, label in labels.items() if label == ITEM)
        raise InputError(
            f"{path}: {len(bare)} pictures have no outline of {items}, such as "
            f"{'/'.join(bare[0].path_parts)}. Draw it, or name each item's category with --good."
        )
    taken = ", ".join(f"{name} as {NAMES[label]}" for name, label in labels.items())
    return drawings, f"The categories were taken so: {taken}."


def _parse(path: Path) -> _File:
    text = read_text(path, MAX_COCO_BYTES, "Export the masks as PNG.")
    try:
        return _File.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
    raise InputError(f"{path} is not a COCO file ({cause}). Export it again as COCO JSON.")


def _label_categories(
    path: Path, drawn: list[list[tuple[str, NDArray[np.float32]]]], asked: Iterable[str]
) -> dict[str, int]:
    """Unless its name tells, the item is the largest category, if every picture has it."""
    areas: Counter[str] = Counter()
    for polygons in drawn:
        for name, corners in polygons:
            areas[name] += round(cv2.contourArea(corners))
    items = {match_class(name, list(areas)) for name in asked}
    items = items or {name for name in areas if name.casefold() in _ITEM_NAMES}
    if not items and len(areas) > 1:
        largest = max(areas, key=areas.__getitem__)
        items = {largest} if all(largest in dict(each) for each in drawn) else set()
    if not items or None in items:
        raise InputError(
            f"{path}: say which category outlines the whole item with --good CATEGORY. "
            f"The categories are: {', '.join(areas) or 'none'}."
        )
    labels = dict.fromkeys(areas, DEFECT)
    labels |= {name: STEM_END for name in areas if _STEM_END.fullmatch(name.casefold())}
    labels |= {name: BACKGROUND for name in areas if name.casefold() == NAMES[BACKGROUND]}
    return labels | {name: ITEM for name in areas if name in items}
