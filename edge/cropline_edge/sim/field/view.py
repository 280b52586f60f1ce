"""What a camera sees of the simulated field: soil that turns red, plants, and hard shadows."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from random import Random
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from cropline_edge.config.sprayer import FieldCamera
from cropline_edge.sim.camera import SimulatedView, paste
from cropline_edge.sim.faults import CameraFault
from cropline_edge.sim.field.drive import Drive
from cropline_edge.sim.produce import Fruit, Sprite
from cropline_models.pictures import Bgr

SOIL_PX, SOIL_MM_A_PX = 512, 2.0
SOILS_BGR = ((85, 110, 135), (50, 75, 150), (105, 112, 118))
SOIL_EVERY_MM, SHADOW_EVERY_MM, SHADOW_MM = 15_000, 2300, 500
SHADE_BGR = (0.36, 0.3, 0.27)  # Lit by the sky alone, so bluer.
MACHINE_BGR = (40, 150, 30)
Near = Callable[[float, float], list[tuple[Fruit, complex]]]


class FieldView(SimulatedView):
    def __init__(
        self,
        camera: FieldCamera,
        drive: Drive,
        near: Near,
        draw: Callable[[Fruit, int], Sprite],
        faults: list[CameraFault],
    ) -> None:
        super().__init__(camera, faults)
        self._camera, self._drive, self._near, self._draw = (
            camera,
            drive,
            near,
            lru_cache(256)(draw),
        )
        corners_px = (
            np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
            * np.array(camera.size_px, np.float32)
            - 0.5
        )
        corners_mm = _on_ground(camera, corners_px)
        self._far_mm, self._left_mm = corners_mm.max(axis=0).tolist()
        length_mm, width_mm = np.ptp(corners_mm, axis=0).tolist()
        self._near_mm, self._mm_per_px = (
            self._far_mm - length_mm,
            max(length_mm, width_mm) / max(camera.size_px),
        )
        self._size = math.ceil(width_mm / self._mm_per_px), math.ceil(length_mm / self._mm_per_px)
        above_px = (
            np.array([self._above_px(complex(*corner)) for corner in corners_mm], np.float32) - 0.5
        )
        self._to_camera = cv2.getPerspectiveTransform(above_px, corners_px)

    def _render(self, bgr: Bgr, at_s: float) -> Bgr:
        travel_mm = self._drive.mm_at(at_s)
        origin, heading = self._drive.pose_at(travel_mm)
        turn = complex(math.cos(heading), math.sin(heading)) / SOIL_MM_A_PX
        corner = origin / SOIL_MM_A_PX + complex(self._far_mm, self._left_mm) * turn
        steps = [
            -1j * turn * self._mm_per_px,
            -turn * self._mm_per_px,
            complex(corner.real % SOIL_PX, corner.imag % SOIL_PX),
        ]
        above = cv2.warpAffine(
            soil(int(max(travel_mm, 0) // SOIL_EVERY_MM) % len(SOILS_BGR)),
            np.array([[step.real for step in steps], [step.imag for step in steps]]),
            self._size,
            flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_WRAP,
        )
        for plant, place in self._near(travel_mm + self._near_mm, travel_mm + self._far_mm):
            sprite = self._draw(plant, round(plant.length_mm / self._mm_per_px))
            paste(
                cast(Bgr, above), sprite, *self._above_px(self._drive.on_machine(place, travel_mm))
            )
        top_px = round(((travel_mm + self._far_mm) % SHADOW_EVERY_MM - SHADOW_MM) / self._mm_per_px)
        shaded = above[max(top_px, 0) : top_px + round(SHADOW_MM / self._mm_per_px)]
        if shaded.size:
            shaded[:] = cv2.transform(shaded, np.diag(SHADE_BGR))
        seen = cv2.warpPerspective(
            above, self._to_camera, self._camera.size_px, borderMode=cv2.BORDER_REPLICATE
        )
        for x, y, width, height in self._camera.ignore_px:
            seen[y : y + height, x : x + width] = MACHINE_BGR
        return cast(Bgr, cv2.add(seen, bgr & 3))  # Sensor noise.

    def _above_px(self, local: complex) -> tuple[float, float]:
        return (self._left_mm - local.imag) / self._mm_per_px, (
            self._far_mm - local.real
        ) / self._mm_per_px


def rosette(name: str, size_px: int) -> Sprite:
    """A weed from above. Its first four leaves reach the sides of its box."""
    rng, middle = Random(name), size_px // 2
    colour = rng.randint(30, 90), rng.randint(120, 170), rng.randint(50, 105)
    mask = np.zeros((size_px, size_px), np.uint8)
    for leaf in range(rng.randint(4, 7)):
        angle_deg, reach = (90 * leaf, 0.25) if leaf < 4 else (rng.uniform(0, 360), 0.2)
        offset = np.exp(1j * np.radians(angle_deg)) * reach * size_px
        centre = round(middle + offset.real), round(middle + offset.imag)
        cv2.ellipse(
            mask, centre, (round(reach * size_px), max(size_px // 9, 1)), angle_deg, 0, 360, 1, -1
        )
    return Sprite(np.full((size_px, size_px, 3), colour, np.uint8), mask)


def _on_ground(camera: FieldCamera, points_px: NDArray[Any]) -> NDArray[Any]:
    if camera.marks:
        marks = np.array(camera.marks)
        homography, _ = cv2.findHomography(marks[:, :2], marks[:, 2:])
        return np.asarray(cv2.perspectiveTransform(points_px[None], homography)[0])
    assert camera.fov_deg and camera.height_mm and camera.x_mm is not None
    right, down = (
        (points_px + 0.5 - np.array(camera.size_px, np.float32) / 2) / (camera.size_px[0] / 2)
    ).T
    reach = math.tan(math.radians(camera.fov_deg) / 2)
    off_axis = np.arctan(-down * reach)
    # Towards the horizon the ground has no end, so the field is cut off there.
    pitch = np.minimum(off_axis + math.radians(camera.tilt_deg), math.radians(80))
    sideways_mm = right * reach * np.cos(off_axis) * camera.height_mm / np.cos(pitch)
    return np.stack(
        [camera.x_mm + camera.height_mm * np.tan(pitch), camera.y_mm - sideways_mm], axis=1
    )


@cache
def soil(kind: int) -> Bgr:
    rng = np.random.default_rng(0)
    clods = cv2.GaussianBlur(np.tile(rng.normal(0, 1, (SOIL_PX, SOIL_PX)), (3, 3)), (0, 0), 3)
    light = 1 + 1.8 * clods[SOIL_PX:-SOIL_PX, SOIL_PX:-SOIL_PX, None]
    ground = np.asarray((light * SOILS_BGR[kind]).clip(0, 255), np.uint8)
    for x, y, dx, dy in rng.integers(
        (30, 30, -25, -25), (SOIL_PX - 30,) * 2 + (25, 25), (25, 4)
    ).tolist():
        cv2.line(ground, (x, y), (x + dx, y + dy), (130, 185, 205), 2)  # Straw.
    return ground
