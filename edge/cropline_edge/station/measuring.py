"""Gives a station its measurer, and tells it where each view was taken from.

A belt's frame has x along the belt and z up. A stand's has y up. So fruit turn about y on both.
"""

from dataclasses import replace
from typing import cast

import cv2
import numpy as np

from cropline_edge.config.conveyor import BeltCamera, ConveyorConfig
from cropline_edge.config.schema import CameraSection, Config
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.config.stand import StandCamera, StandConfig
from cropline_edge.core.item import Measurer
from cropline_edge.station.lane_picture import lens_centre_px, region_centre_px, region_of
from cropline_models.locate import Locator
from cropline_models.measure.gauge import Gauge, PlantGauge, Shot, load_masks_model
from cropline_models.measure.pixels import Array, Box, widened
from cropline_models.measure.pose import Pose, X, Y, turned
from cropline_models.measure.view import Settings
from cropline_models.model import Model
from cropline_models.pictures import Bgr
from cropline_models.plant_box import PlantBox

SKIN_PX = 224
MARGIN_SHARE = 0.05  # Of the item's box, for a ring of background around it.
PLANT_PX = 128


def measurer_for(config: Config, model: Model) -> Measurer | None:
    """Defects come from `measure.model`, or the station's own if that gives masks, or from none."""
    if not (section := config.measure):
        return None
    masks = model if config.uses_model and model.info.method == "masks" else None
    if section.model:
        masks = load_masks_model(section.model)
    plants = isinstance(config, SprayerConfig)
    flat = plants or section.shape == "flat"
    settings = Settings(flat, section.min_spot_mm, section.spot_contrast, SKIN_PX)
    return (PlantGauge if plants else Gauge)(settings, masks)


def belt_pose(config: ConveyorConfig, camera: BeltCamera, lane: int, frame: Bgr) -> Pose:
    """For that lane's picture."""
    assert config.measure
    lanes = config.lanes_seen_by(camera)
    along_px = region_of(frame, camera).shape[camera.direction in ("right", "left")]
    turn = turned(X, config.angle_deg(camera, lane))
    return Pose(
        camera.field_mm / along_px,
        camera.distance_mm or config.measure.distance_mm,
        config.scale_height_mm,
        lift=float(turn[2, 2]),
        centre_px=lens_centre_px(frame, camera, lanes.index(lane), len(lanes)),
        camera=turn,
        colour_matrix=_colour_matrix(camera),
    )


def rolled(
    pose: Pose, config: ConveyorConfig, camera: BeltCamera, view: int, position_mm: float
) -> Pose:
    """Unless told how fast fruit roll, a camera's views are taken to share out one turn."""
    assert config.measure
    if config.measure.roll is None:
        return replace(pose, turn_deg=360 * (view - 1) / camera.views)
    return replace(pose, rolled_mm=config.measure.roll * position_mm)


def stand_pose(config: StandConfig, camera: StandCamera, view: int, frame: Bgr) -> Pose:
    """For the camera's region."""
    assert config.measure and camera.field_mm
    turn = turned(Y, config.angle_deg(camera)) @ turned(X, -camera.tilt_deg)
    return Pose(
        camera.field_mm / region_of(frame, camera).shape[1],
        camera.distance_mm or config.measure.distance_mm,
        config.measure.scale_height_mm or 0.0,
        lift=float(turn[1, 2]),
        centre_px=region_centre_px(frame, camera),
        camera=turn,
        turn_deg=(view - 1) * config.stand.turn_deg,
        colour_matrix=_colour_matrix(camera),
    )


def shot_of(picture: Bgr, box: Box, locator: Locator, pose: Pose) -> Shot:
    """Copy the item with some of its surroundings, and the same part of the empty belt."""
    longest_px = max(span.stop - span.start for span in box)
    rows, columns = widened(box, round(MARGIN_SHARE * longest_px) + 3, picture)
    empty = locator.backgrounds()[1]
    scale = empty.shape[1] / picture.shape[1]
    top, bottom, left, right = (
        round(px * scale) for px in (rows.start, rows.stop, columns.start, columns.stop)
    )
    top, left = min(top, len(empty) - 1), min(left, empty.shape[1] - 1)
    behind = empty[top : max(bottom, top + 1), left : max(right, left + 1)]
    alone = locator.alone(picture, box, (rows, columns))
    return Shot(alone, behind, pose.within(columns.start, rows.start))


def plant_shot(crop: Bgr, patch: PlantBox, camera: CameraSection) -> Shot:
    """The model's crop is stretched to a square. This has the plant's true proportions."""
    sides_mm = 2 * patch.half_width_mm, 2 * patch.half_length_mm
    mm_per_px = max(sides_mm) / PLANT_PX
    bgr = cv2.resize(crop, [max(round(mm / mm_per_px), 1) for mm in sides_mm])
    return Shot(cast(Bgr, bgr), None, Pose(mm_per_px, colour_matrix=_colour_matrix(camera)))


def trial_shot() -> Shot:
    """A blemished fruit of the usual size, for timing."""
    empty = np.full((240, 240, 3), (150, 85, 30), np.uint8)
    bgr = empty.copy()
    cv2.circle(bgr, (120, 120), 105, (60, 190, 150), cv2.FILLED)
    cv2.circle(bgr, (150, 100), 20, (30, 50, 90), cv2.FILLED)
    return Shot(bgr, empty, Pose(0.4, 500))


def _colour_matrix(camera: CameraSection) -> Array | None:
    return None if camera.colour_matrix is None else np.array(camera.colour_matrix)
