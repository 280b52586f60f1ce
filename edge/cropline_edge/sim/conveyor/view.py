"""What a camera over the simulated belt sees."""

from bisect import bisect_left
from functools import lru_cache
from random import Random
from typing import TYPE_CHECKING, cast

import cv2
import numpy as np

from cropline_edge.config.conveyor import BeltCamera
from cropline_edge.sim.camera import SimulatedView, paste
from cropline_edge.sim.conveyor.perspective import Perspective
from cropline_edge.sim.faults import Fault
from cropline_edge.sim.produce import Fruit, Sprite
from cropline_edge.sim.rendered import RenderedProduce
from cropline_models.pictures import Bgr

if TYPE_CHECKING:
    from cropline_edge.sim.conveyor.plant import ConveyorPlant

FLICKER_SHARE = 0.04


class BeltView(SimulatedView):
    def __init__(self, plant: "ConveyorPlant", camera: BeltCamera) -> None:
        super().__init__(camera, plant.camera_faults)
        config = plant.config
        self._plant, self._camera = plant, camera
        self._lanes = config.lanes_seen_by(camera)
        x, y, width, height = self.region_px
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
        self._flicker = Random(f"flicker {plant.seed} {camera.name}")
        self._sprite = lru_cache(8 * len(self._lanes))(self._draw)
        self._perspective = None
        if config.measure and isinstance(plant.produce, RenderedProduce):
            self._perspective = Perspective(config, camera, plant.produce, self._px_per_mm)

    def _render(self, bgr: Bgr, at_s: float) -> Bgr:
        camera, belt_mm = self._camera, self._plant.belt.mm_at(at_s)
        reach_mm = camera.field_mm / 2 + self._plant.config.items.max_length_mm
        under_mm = belt_mm - camera.position_mm
        flickers = Fault.FLICKER in self._plant.faults and at_s > 0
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
                    side = self._side(lane, offset_mm)
                    if self._perspective:
                        place_px = self._place_px(offset_mm, row)
                        view = side - self._first_side[lane]
                        self._perspective.draw(bgr, fruit, view, offset_mm, place_px)
                    else:
                        self._paste(bgr, self._sprite(fruit, side), offset_mm, row)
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
        paste(bgr, sprite, *self._place_px(offset_mm, row))

    def _place_px(self, offset_mm: float, row: int) -> tuple[float, float]:
        forwards = 1 if self._camera.direction in ("right", "down") else -1
        along_px = self._origin_px[0] + self._along_px / 2 + forwards * offset_mm * self._px_per_mm
        across_px = self._origin_px[1] + (row + 0.5) * self._lane_px
        return (along_px, across_px) if self._sideways else (across_px, along_px)
