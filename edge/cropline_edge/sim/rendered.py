"""Round fruit, each different, whose blemish sits on one side."""

from functools import cache
from random import Random
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_edge.sim.produce import Fruit, Sprite
from cropline_models.pictures import Bgr

GOOD = "good"
DISEASES = ("rot", "scab")
BAD_SHARE = 0.25
Skins = tuple[tuple[int, int, int], ...]
SKINS_BGR: Skins = ((40, 50, 205), (45, 120, 235), (60, 190, 215), (70, 190, 150))
GREEN_SKINS_BGR: Skins = ((70, 190, 130),)
BALL_PX = 160
# The skin is a map of the whole fruit. Its poles lie along the belt; its rows go round the fruit.
SKIN_ROWS, SKIN_COLUMNS = 360, 180


class RenderedProduce:
    def __init__(self, seed: int, green: bool = False) -> None:
        """Green ones pass for plants in a field, and have their blemish on top."""
        self._seed, self._green = seed, green

    def kind(self, number: int) -> tuple[str, bool]:
        rng = Random(f"kind {self._seed} {number}")
        label = rng.choice(DISEASES) if rng.random() < BAD_SHARE else GOOD
        return label, label == GOOD

    def sprite(self, fruit: Fruit, side: int, sides: int, length_px: int, room_px: int) -> Sprite:
        name = f"{self._seed} {fruit.number}"
        if self._green:
            return render(name, fruit.label, 0, length_px, GREEN_SKINS_BGR)
        blemish_deg = Random(f"side {name}").uniform(0, 360)
        return render(name, fruit.label, blemish_deg + 360 * side / sides, length_px)


def render(
    name: str, label: str, turn_deg: float, size_px: int, skins: Skins = SKINS_BGR
) -> Sprite:
    """Draw the fruit that `name` stands for, its blemish turned by `turn_deg` from the camera."""
    skin = np.roll(_skin(Random(f"skin {name}"), label, skins), round(turn_deg), axis=0)
    where, fraction, shade, shine = _ball()
    ball = cv2.multiply(cv2.remap(skin, where, fraction, cv2.INTER_LINEAR), shade, scale=1 / 255)
    bgr = cv2.resize(cv2.add(ball, shine), (size_px, size_px))
    return Sprite(cast(Bgr, bgr), _disc(size_px))


def _skin(rng: Random, label: str, skins: Skins) -> NDArray[Any]:
    row, column = rng.randrange(SKIN_ROWS), rng.randrange(SKIN_COLUMNS)
    grain = _grain()[row : row + SKIN_ROWS, column : column + SKIN_COLUMNS]
    colour = [value * rng.uniform(0.88, 1.08) for value in rng.choice(skins)]
    skin = cv2.transform(grain, np.diag(colour) / 225)
    x, y = SKIN_COLUMNS // 2 + rng.randint(-15, 15), SKIN_ROWS // 2
    if label == "rot":
        radius = rng.randint(16, 28)
        for share, bgr in (1.0, (35, 70, 120)), (0.75, (25, 45, 80)), (0.3, (120, 140, 150)):
            for _ in range(4):
                centre = x + rng.randint(-4, 4), y + rng.randint(-4, 4)
                cv2.circle(skin, centre, round(radius * share), bgr, -1, cv2.LINE_AA)
    elif label == "scab":
        for _ in range(rng.randint(14, 24)):
            centre = round(rng.gauss(x, 13)), round(rng.gauss(y, 13))
            cv2.circle(skin, centre, rng.randint(2, 4), (25, 35, 45), -1, cv2.LINE_AA)
    return skin


@cache
def _grain() -> NDArray[Any]:
    rng = np.random.default_rng(0)
    size = (2 * SKIN_COLUMNS, 2 * SKIN_ROWS)
    blush = cv2.resize(rng.normal(0, 9, (16, 8, 3)), size, interpolation=cv2.INTER_CUBIC)
    pores = rng.normal(0, 4, (*size[::-1], 1))
    return np.asarray((225 + blush + pores).clip(0, 255), np.uint8)


@cache
def _ball() -> tuple[NDArray[Any], ...]:
    """Return where on the skin each pixel of a ball lies, and the light on it."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, BALL_PX, dtype=np.float32)] * 2)
    z = np.sqrt(np.clip(1 - x * x - y * y, 1e-4, None))
    column = (np.degrees(np.arcsin(x)) + 90).clip(0, SKIN_COLUMNS - 1)
    row = np.degrees(np.arctan2(y, z)) + SKIN_ROWS / 2
    shade = 255 * (0.62 + 0.38 * z)
    shine = 60 * np.exp(-((x + 0.3) ** 2 + (y + 0.35) ** 2) / 0.02)
    lights = [cv2.merge([light.astype(np.uint8)] * 3) for light in (shade, shine)]
    return *cv2.convertMaps(column, row, cv2.CV_16SC2), *lights


@cache
def _disc(size_px: int) -> Bgr:
    across = (np.arange(size_px) + 0.5) / size_px * 2 - 1
    return np.asarray(across[:, None] ** 2 + across**2 <= 1, np.uint8)
