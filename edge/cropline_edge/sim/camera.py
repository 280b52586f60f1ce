"""What a camera over the simulated belt sees, and how it fails."""

from bisect import bisect_left
from collections import deque
from functools import cache, lru_cache
from random import Random
from typing import cast

import cv2
import numpy as np

from cropline_edge.config.schema import CameraSection
from cropline_edge.sim.faults import Fault
from cropline_edge.sim.plant import Plant
from cropline_edge.sim.produce import Fruit, Sprite
from cropline_models.pictures import Bgr

BELT_BGR = (150, 85, 30)  # Food belts are blue, since no fruit is.
NOISE_FRAMES = 3
FLICKER_SHARE = 0.04
SHORTEST_FAULT_S = 1.5  # The first reopening does not help.


class SimulatedView:
    def __init__(self, plant: Plant, camera: CameraSection) -> None:
        config = plant.config
        self.fps = camera.fps
        self._plant, self._camera = plant, camera
        self._lanes = config.lanes_seen_by(camera)
        x, y, width, height = camera.region_px or (0, 0, *camera.size_px)
        self._size_px = max(camera.size_px[0], x + width), max(camera.size_px[1], y + height)
        self._sideways = camera.direction in ("right", "left")
        self._origin_px = (x, y) if self._sideways else (y, x)
        self._along_px, across_px = (width, height) if self._sideways else (height, width)
        self._lane_px = across_px / len(self._lanes)
        self._px_per_mm = self._along_px / camera.field_mm
        earlier = config.camera[: [each.name for each in config.camera].index(camera.name)]
        self._first_side = {
            lane: sum(each.views for each in earlier if lane in config.lanes_seen_by(each))
            for lane in self._lanes
        }
        self._faults = deque(each for each in plant.camera_faults if each.camera == camera.name)
        self._flicker = Random(f"flicker {plant.seed} {camera.name}")
        self._sprite = lru_cache(8 * len(self._lanes))(self._draw)
        self._last: Bgr | None = None

    def reopened(self, at_s: float) -> None:
        while self._faults and self._faults[0].at_s + SHORTEST_FAULT_S <= at_s:
            self._faults.popleft()

    def picture(self, frame_number: int) -> Bgr | None:
        """Return None while the camera blocks."""
        at_s = frame_number / self.fps
        fault = self._faults[0].fault if self._faults and self._faults[0].at_s <= at_s else None
        if fault is None:
            self._last = self._render(frame_number, self._plant.belt.mm_at(at_s))
        elif fault is Fault.CAMERA_BLOCK:
            return None
        elif fault is Fault.CAMERA_BLACK:
            return np.zeros((*self._size_px[::-1], 3), np.uint8)
        return self._last

    def _render(self, frame_number: int, belt_mm: float) -> Bgr:
        camera = self._camera
        bgr = _empty_belt(self._size_px, frame_number % NOISE_FRAMES).copy()
        reach_mm = camera.field_mm / 2 + self._plant.config.items.max_length_mm
        under_mm = belt_mm - camera.position_mm
        flickers = Fault.FLICKER in self._plant.faults and frame_number > 0
        for row, lane in enumerate(self._lanes):
            all_fruit = self._plant.lanes[lane]
            first, stop = (
                bisect_left(all_fruit, under_mm + mm, key=lambda fruit: fruit.middle_mm)
                for mm in (-reach_mm, reach_mm)
            )
            for fruit in all_fruit[first:stop]:
                offset_mm = under_mm - fruit.middle_mm
                in_view = abs(offset_mm) < (camera.field_mm + fruit.length_mm) / 2
                if in_view and not (flickers and self._flicker.random() < FLICKER_SHARE):
                    self._paste(
                        bgr, self._sprite(fruit, self._side(lane, offset_mm)), offset_mm, row
                    )
            if flickers and self._flicker.random() < FLICKER_SHARE:
                glint_px = round(self._plant.config.items.min_length_mm * self._px_per_mm / 2)
                glint = Sprite(np.full((glint_px, glint_px, 3), 230, np.uint8), None)
                self._paste(bgr, glint, self._flicker.uniform(-0.5, 0.5) * camera.field_mm, row)
        return bgr

    def _side(self, lane: int, offset_mm: float) -> int:
        """Rollers turn the fruit through this camera's share of its sides while it is in view."""
        views = self._camera.views
        whole_mm = self._camera.field_mm - self._plant.config.items.max_length_mm
        turned = int((offset_mm / whole_mm + 0.5) * views)
        return self._first_side[lane] + min(max(turned, 0), views - 1)

    def _draw(self, fruit: Fruit, side: int) -> Sprite:
        sides = self._plant.config.views_on(fruit.lane)
        length_px = round(fruit.length_mm * self._px_per_mm)
        sprite = self._plant.produce.sprite(fruit, side, sides, length_px, int(0.9 * self._lane_px))
        if self._sideways:
            return sprite
        # Only discs have masks, and a disc needs no turning.
        return Sprite(cast(Bgr, cv2.rotate(sprite.bgr, cv2.ROTATE_90_CLOCKWISE)), sprite.mask)

    def _paste(self, bgr: Bgr, sprite: Sprite, offset_mm: float, row: int) -> None:
        forwards = 1 if self._camera.direction in ("right", "down") else -1
        along_px = self._origin_px[0] + self._along_px / 2 + forwards * offset_mm * self._px_per_mm
        across_px = self._origin_px[1] + (row + 0.5) * self._lane_px
        x_px, y_px = (along_px, across_px) if self._sideways else (across_px, along_px)
        height, width = sprite.bgr.shape[:2]
        left, top = round(x_px - width / 2), round(y_px - height / 2)
        target = bgr[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
        if target.size:
            skip_y, skip_x = max(-top, 0), max(-left, 0)
            shown = np.s_[skip_y : skip_y + target.shape[0], skip_x : skip_x + target.shape[1]]
            if sprite.mask is None:
                target[:] = sprite.bgr[shown]
            else:
                cv2.copyTo(sprite.bgr[shown], sprite.mask[shown], target)


@cache
def _empty_belt(size_px: tuple[int, int], noise_seed: int) -> Bgr:
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in size_px))
    light = (1 - 0.12 * (x * x + y * y))[..., None] * np.array(BELT_BGR, np.float32)
    light += 2 * np.random.default_rng(noise_seed).standard_normal(light.shape, np.float32)
    return light.clip(0, 255).astype(np.uint8)
