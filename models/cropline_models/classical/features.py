"""The table of features, and their names."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from cropline_models.classical import colour, form, patterns, texture
from cropline_models.classical.sample import Array, Figures, Sample
from cropline_models.errors import InputError

SPACES = ("rgb", "hsv")
BY_CHANNEL: dict[str, Callable[[Sample], Figures]] = {
    "gch": colour.gch,
    "ccv": colour.ccv,
    "bic": colour.bic,
    "lbp": patterns.lbp,
    "clbp": patterns.clbp,
    "unser": patterns.unser,
    "isadh": patterns.isadh,
    "glcm": texture.glcm,
    "run-length": texture.run_length,
    "colour-moments": colour.colour_moments,
}
SPACELESS: dict[str, Callable[[Sample], Figures]] = {
    "tamura": texture.tamura,
    "hu": form.hu,
    "hog": form.hog,
    "shape": form.shape,
    "spots": form.spots,
}
FEATURES = {
    f"{name}-{space}": (function, space)
    for name, function in BY_CHANNEL.items()
    for space in SPACES
} | {name: (function, "rgb") for name, function in SPACELESS.items()}

READABLE = "colour-moments-hsv+glcm-hsv+spots"
"""Features whose every column has a meaning that can be put into words."""


def parse_features(text: str) -> tuple[str, ...]:
    """The features in a name such as `clbp-hsv+spots`. Without a colour space, it is HSV."""
    parts = (part.strip().lower() for part in text.split("+"))
    names = tuple(dict.fromkeys(f"{part}-hsv" if part in BY_CHANNEL else part for part in parts))
    if unknown := [name for name in names if name not in FEATURES]:
        raise InputError(
            f"there is no feature '{unknown[0]}'. Choose from {', '.join(BY_CHANNEL)}, each with "
            f"-rgb or -hsv, and {', '.join(SPACELESS)}. Join several with +."
        )
    return names


def compute(name: str, sample: Sample) -> Array:
    return np.hstack(list(_figures(name, sample).values()), dtype=np.float32)


@cache
def columns_of(name: str) -> list[str]:
    """A name for each of the numbers that `compute` gives."""
    blank = Sample(np.zeros((32, 32, 3), np.uint8), np.full((32, 32), 255, np.uint8))
    return [
        f"{name}.{key}_{index}" if np.ndim(value) else f"{name}.{key}"
        for key, value in _figures(name, blank).items()
        for index in range(np.size(value))
    ]


def _figures(name: str, sample: Sample) -> Figures:
    function, space = FEATURES[name]
    return function(replace(sample, space=space))
