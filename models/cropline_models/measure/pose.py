"""Where a picture was taken from, and what follows for the size of the thing in it.

In a camera's own frame x is to the right, y is up and z points at the camera.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np

from cropline_models.measure.pixels import Array

X, Y, Z = np.eye(3)


def turned(axis: Array, angle_deg: float) -> Array:
    return np.asarray(cv2.Rodrigues(axis * math.radians(angle_deg))[0])


@dataclass(frozen=True)
class Pose:
    mm_per_px: float
    distance_mm: float | None = None
    """From the lens to where that scale holds. Without it, the scale holds everywhere."""
    scale_height_mm: float = 0.0
    """How far that place is above what the item lies on."""
    lift: float = 0.0
    """How much nearer the lens an item's middle comes for each millimetre that it is higher."""
    centre_px: tuple[float, float] = (0.0, 0.0)
    """The column and row at which the lens points. It may lie outside a crop."""
    camera: Array = field(default_factory=lambda: np.eye(3))
    """Turns the camera's frame into the rig's."""
    turn_deg: float = 0.0
    rolled_mm: float = 0.0
    """The item has been turned by `turn_deg`, and has rolled this far on its skin."""
    colour_matrix: Array | None = None

    def within(self, left_px: int, top_px: int, times: float = 1.0) -> "Pose":
        """For a part of the picture, which may have been shrunk so many times."""
        x, y = self.centre_px
        centre_px = (x - left_px + 0.5) / times - 0.5, (y - top_px + 0.5) / times - 0.5
        return replace(self, mm_per_px=self.mm_per_px * times, centre_px=centre_px)


class Sight(NamedTuple):
    """An item as a camera would see it that was aimed straight at it."""

    squeeze: Array  # Undoes the stretch that a ball gets away from the picture's centre.
    aim: Array  # Turns that camera's frame into the rig's.
    slant: float  # The cosine of the angle between the two cameras.


def sight_of(pose: Pose, middle_px: Array) -> Sight:
    right, down = offset = middle_px - pose.centre_px
    off_px = math.hypot(right, down)
    if pose.distance_mm is None or off_px < 1e-6:
        return Sight(np.eye(2), pose.camera, 1.0)
    angle = math.atan(off_px * pose.mm_per_px / pose.distance_mm)
    squeeze = np.eye(2) + (math.cos(angle) - 1) * np.outer(offset, offset) / off_px**2
    aim = turned(np.array([-down, -right, 0]) / off_px, math.degrees(angle))
    return Sight(squeeze, pose.camera @ aim, math.cos(angle))


def ball_scale(pose: Pose, sight: Sight, radius_px: float, plumpness: float) -> tuple[float, float]:
    """Return millimetres a pixel for a ball's outline, and its radius over its distance.

    The larger a ball, the higher its middle and the nearer the lens. Its outline is also less than
    its equator, as the rays only graze it. `plumpness` is its height over its diameter.
    """
    if pose.distance_mm is None:
        return pose.mm_per_px, 0.0
    nearness = math.sin(math.atan(radius_px * pose.mm_per_px * sight.slant / pose.distance_mm))
    floor_mm = pose.distance_mm + pose.lift * pose.scale_height_mm
    range_mm = floor_mm / (sight.slant + nearness * plumpness * pose.lift)
    return nearness * range_mm / radius_px, nearness


def flat_scale(pose: Pose) -> float:
    """Millimetres a pixel for something that lies on the belt."""
    return pose.mm_per_px * (1 + pose.lift * pose.scale_height_mm / (pose.distance_mm or math.inf))
