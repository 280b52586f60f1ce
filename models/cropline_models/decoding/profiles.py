"""Embedded colour profiles, such as a phone's Display P3."""

import io
from functools import lru_cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

_SAME_LEVELS = 2


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An RGB image, from one in mode RGB, L or CMYK."""
    if profile and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def bgr_to_srgb(bgr: NDArray[np.uint8], profile: bytes) -> NDArray[np.uint8]:
    if _transform(profile, "RGB") is None:
        return bgr
    return to_bgr(to_srgb(Image.fromarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)), profile))


def to_bgr(rgb: Image.Image) -> NDArray[np.uint8]:
    return cast(NDArray[np.uint8], cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR))


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB under any name, and for a damaged profile, which viewers ignore too."""
    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # So that threads can share it.
        )
    except (OSError, ImageCms.PyCMSError):
        return None
    cube = (51 * np.indices((6, 6, 6))).astype(np.uint8).reshape(3, 1, -1).T
    probe = Image.fromarray(cube).convert(mode)
    moved = cv2.absdiff(to_bgr(transform.apply(probe)), to_bgr(probe.convert("RGB")))
    return transform if moved.max() > _SAME_LEVELS else None
