"""The one way from a picture to its features, in training and on the line."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, cast

import cv2
import numpy as np

from cropline_models.classical.cleanup import CLEAN_UPS
from cropline_models.classical.features import compute, parse_features
from cropline_models.classical.sample import Array, Sample
from cropline_models.errors import InputError
from cropline_models.measure.outline import find_outline
from cropline_models.pictures import Bgr

VERSION = 1
"""Raise it whenever a feature's numbers change, since stored models and limits depend on them."""
SIDE_PX = 256
READ_SIDE_PX = 2 * SIDE_PX  # A photograph is decoded this small, here as by `inspect`.
MASKS = ("item", "whole")
_MIN_SIDE_PX = 16
_MIN_ITEM_PX = 100


@dataclass(frozen=True)
class Preparation:
    """What is done to a picture before its features are computed."""

    mask: str = "item"
    clean: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.mask not in MASKS:
            raise InputError(f"there is no mask '{self.mask}'. Choose {' or '.join(MASKS)}.")
        if unknown := [name for name in self.clean if name not in CLEAN_UPS]:
            raise InputError(
                f"there is no clean-up '{unknown[0]}'. Choose from: {', '.join(CLEAN_UPS)}."
            )

    def __call__(self, bgr: Bgr) -> Sample:
        bgr = to_size(bgr)
        mask = find_outline(bgr) if self.mask == "item" else None
        if mask is None or cv2.countNonZero(mask) < _MIN_ITEM_PX:
            mask = np.ones(bgr.shape[:2], np.uint8)
        for name, clean_up in CLEAN_UPS.items():
            bgr = clean_up(bgr) if name in self.clean else bgr
        return Sample(bgr, mask * np.uint8(255))


@dataclass(frozen=True)
class Extractor:
    features: tuple[str, ...]
    preparation: Preparation

    def __call__(self, bgr: Bgr) -> Array:
        sample = self.preparation(bgr)
        return np.concatenate([compute(name, sample) for name in self.features])

    def describe(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "features": "+".join(self.features),
            "mask": self.preparation.mask,
            "clean": list(self.preparation.clean),
        }

    @classmethod
    def described(cls, version: int, features: str, mask: str, clean: Iterable[str]) -> Self:
        if version != VERSION:
            raise InputError(f"its features have version {version}, and these are {VERSION}.")
        return cls(parse_features(features), Preparation(mask, tuple(clean)))


def extractor(description: Mapping[str, Any]) -> Callable[[Bgr], Array]:
    """The extractor that a model file names. An error's message follows the file's name."""
    try:
        return Extractor.described(**description)
    except (InputError, TypeError, AttributeError) as error:
        raise InputError(
            "names features that this cropline lacks. Upgrade cropline, or fit the model again."
        ) from error


def to_size(bgr: Bgr) -> Bgr:
    """Texture depends on scale, so every picture gets the same longer side. Its shape is kept."""
    scale = SIDE_PX / max(bgr.shape[:2])
    size = [max(round(length * scale), _MIN_SIDE_PX) for length in bgr.shape[1::-1]]
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cast(Bgr, cv2.resize(bgr, size, interpolation=interpolation))
