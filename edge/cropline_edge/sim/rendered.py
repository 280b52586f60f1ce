"""Round fruit, each different, whose blemish sits on one side."""

from functools import cache, lru_cache
from random import Random
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_edge.sim.lens import Seen, about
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

    def ball(self, fruit: Fruit, seen: Seen) -> Bgr:
        """Draw a fruit that lies any way round, in perspective, to be stretched to its size."""
        name = f"{self._seed} {fruit.number}"
        to_skin = about("x", Random(f"side {name}").uniform(0, 360)) @ seen.to_fruit
        x, y, z = cv2.split(cv2.transform(_normals(max(round(seen.nearness, 2), 0.01)), to_skin))
        column = cv2.phase(-x, cv2.magnitude(y, z), angleInDegrees=True)
        row = cv2.phase(-z, -y, angleInDegrees=True)
        skin = _skin_of(name, fruit.label)
        return _lit(cv2.remap(skin, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP))


def stretched(ball: Bgr, width_px: int, height_px: int) -> Sprite:
    return Sprite(cast(Bgr, cv2.resize(ball, (width_px, height_px))), _disc(width_px, height_px))


def render(
    name: str, label: str, turn_deg: float, size_px: int, skins: Skins = SKINS_BGR
) -> Sprite:
    """Draw the fruit that `name` stands for, its blemish turned by `turn_deg` from the camera."""
    skin = np.roll(_skin(Random(f"skin {name}"), label, skins), round(turn_deg), axis=0)
    where, fraction, _, _ = _ball()
    return stretched(_lit(cv2.remap(skin, where, fraction, cv2.INTER_LINEAR)), size_px, size_px)


def _lit(ball: NDArray[Any]) -> Bgr:
    _, _, shade, shine = _ball()
    return cast(Bgr, cv2.add(cv2.multiply(ball, shade, scale=1 / 255), shine))


@lru_cache(32)
def _skin_of(name: str, label: str) -> NDArray[Any]:
    return _skin(Random(f"skin {name}"), label, SKINS_BGR)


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
def _normals(nearness: float) -> NDArray[Any]:
    """Where the ray through each pixel meets a ball of radius 1."""
    across = ((np.arange(BALL_PX) + 0.5) / BALL_PX * 2 - 1) * np.tan(np.arcsin(nearness))
    x, y = np.meshgrid(across, -across)
    rays = np.dstack([x, y, -np.ones_like(x)]) / np.sqrt(x * x + y * y + 1)[..., None]
    eye = np.array([0, 0, 1 / nearness])
    nearest = -rays @ eye
    travel = nearest - np.sqrt(np.maximum(nearest**2 - eye @ eye + 1, 0))
    return np.asarray(eye + travel[..., None] * rays, np.float32)


@lru_cache(512)
def _disc(width_px: int, height_px: int) -> Bgr:
    x, y = ((np.arange(px, dtype=np.float32) + 0.5) / px * 2 - 1 for px in (width_px, height_px))
    return cast(Bgr, (x * x <= (1 - y * y)[:, None]).view(np.uint8))
