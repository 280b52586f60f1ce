"""Draws fruit on the belt as a real lens would, so that measured sizes can be checked."""

import math
from functools import lru_cache

from cropline_edge.config.conveyor import BeltCamera, ConveyorConfig
from cropline_edge.core.geometry import view_zones
from cropline_edge.sim.camera import paste
from cropline_edge.sim.lens import Lens, about
from cropline_edge.sim.produce import Fruit
from cropline_edge.sim.rendered import RenderedProduce, stretched
from cropline_edge.station.lane_picture import as_filmed
from cropline_models.pictures import Bgr


class Perspective:
    def __init__(
        self, config: ConveyorConfig, camera: BeltCamera, produce: RenderedProduce, px_per_mm: float
    ) -> None:
        assert config.measure
        self._config, self._camera, self._produce = config, camera, produce
        self._roll = config.measure.roll
        distance_mm = camera.distance_mm or config.measure.distance_mm or 0
        self._lenses = {
            lane: Lens(
                distance_mm,
                px_per_mm,
                math.cos(math.radians(config.angle_deg(camera, lane))),
                config.scale_height_mm,
            )
            for lane in config.lanes_seen_by(camera)
        }
        self._aims_mm = [z.aim_mm - camera.position_mm for z in view_zones(camera, config.items)]
        self._ball = lru_cache(8 * len(self._lenses))(self._draw_ball)
        self._sprite = lru_cache(8 * len(self._lenses))(
            lambda key, *size_px: stretched(self._ball(*key), *size_px)
        )

    def draw(
        self, bgr: Bgr, fruit: Fruit, view: int, offset_mm: float, place_px: tuple[float, float]
    ) -> None:
        """`place_px` is where it would be without perspective, and `view` counts from 0."""
        lens, direction = self._lenses[fruit.lane], self._camera.direction
        centre_x, centre_y = bgr.shape[1] / 2, bgr.shape[0] / 2
        x_mm = (place_px[0] - centre_x) / lens.px_per_mm
        y_mm = (place_px[1] - centre_y) / lens.px_per_mm
        (x_px, width_px), (y_px, height_px) = (
            lens.project(fruit.length_mm / 2, mm) for mm in (x_mm, y_mm)
        )
        aside_mm = {"right": -y_mm, "left": y_mm, "down": x_mm, "up": -x_mm}[direction]
        # A fruit that does not roll is drawn once for each view, where that view is due.
        key = fruit, view, round(offset_mm) if self._roll else self._aims_mm[view], aside_mm
        sprite = self._sprite(key, round(width_px), round(height_px))
        paste(bgr, sprite, centre_x + x_px, centre_y + y_px)

    def _draw_ball(self, fruit: Fruit, view: int, offset_mm: float, aside_mm: float) -> Bgr:
        camera, radius_mm = self._camera, fruit.length_mm / 2
        to_fruit = about("x", self._config.angle_deg(camera, fruit.lane))
        if self._roll is not None:
            turn_deg = math.degrees(self._roll * (camera.position_mm + offset_mm) / radius_mm)
        else:
            turn_deg = 360 * view / camera.views
        # The blemish lies on the ring that the cameras go round, or that rolls past them.
        if self._roll or any(each.views > 1 for each in self._config.cameras_over(fruit.lane)):
            to_fruit = about("z", 90) @ about("y", -turn_deg) @ to_fruit
        seen = self._lenses[fruit.lane].seen(to_fruit, radius_mm, offset_mm, aside_mm)
        return as_filmed(self._produce.ball(fruit, seen), camera)
