"""Checks across a sprayer's keys, and the highest speed that they allow."""

import itertools
import math
from collections.abc import Iterator

from cropline_edge.config.field_view import ground_view, max_smear_mm, track_seen_mm
from cropline_edge.config.speed import SpeedLimit, device_problems, encoder_limits
from cropline_edge.config.sprayer import MM_S_PER_KM_H, FieldCamera, SprayerConfig
from cropline_edge.core.geometry import HANDOVER_MS

NO_SPRAY = "none"
MOUNTING_KEYS = {"x_mm", "y_mm", "height_mm", "tilt_deg", "fov_deg"}
FRUIT_KEYS = {
    "background",
    "region_px",
    "blur_px",
    "brightness_contrast",
    "colour_contrast",
    "segmentation",
}
MIN_MARK_AREA_SHARE = 0.01


def sprayer_problems(config: SprayerConfig) -> list[str]:
    problems = [
        *_travel_known(config),
        *_targets_clear(config),
        *device_problems(config, config.travel.encoder),
    ]
    for n, camera in enumerate(config.camera, 1):
        problems += (f"camera[{n}]{problem}" for problem in _camera_placed(camera))
    return problems or list(_tracks_seen(config)) or list(_speed_works(config))


def _travel_known(config: SprayerConfig) -> Iterator[str]:
    travel, mqtt = config.travel, config.mqtt
    if not (travel.encoder or travel.gps or travel.robot):
        yield "travel needs [travel.encoder], [travel.gps] or [travel.robot]. Add one."
    if travel.encoder and travel.encoder.pin_b is None:
        yield "travel.encoder.pin_b is missing. Without it, reversing would look like driving on."
    coarsest_mm = max(config.targets.margin_mm, config.targets.min_plant_mm)
    if travel.encoder and travel.encoder.mm_per_pulse > coarsest_mm:
        yield (
            f"travel.encoder.mm_per_pulse = {travel.encoder.mm_per_pulse:g} is too coarse to aim "
            f"with. Use an encoder with {coarsest_mm:g} mm a pulse or less, or raise margin_mm."
        )
    if travel.robot and not (mqtt and (mqtt.address().username or mqtt.cert_file)):
        yield (
            "travel.robot needs an [mqtt] broker with accounts, so that only the robot can give "
            "the speed. `cropline enrol --robot` makes them."
        )
    if travel.min_speed_km_h >= travel.speed_km_h:
        yield "travel.min_speed_km_h is not below travel.speed_km_h. Lower it."


def _targets_clear(config: SprayerConfig) -> Iterator[str]:
    targets = config.targets
    if "outlets" in config.model_fields_set:
        yield "outlets has no use on a sprayer. Map classes to banks under [targets.banks]."
    if targets.min_plant_mm >= targets.max_plant_mm:
        yield "targets.min_plant_mm is not below targets.max_plant_mm. Lower it."
    if not config.uses_model and targets.units == "tiles":
        yield "targets.units = 'tiles' needs a model, or it would spray all the ground."
    if not config.uses_model and not config.bank_for("vegetation"):
        yield "green-on-brown needs one bank. Name it as `vegetation` under [targets.banks]."
    for label, bank in targets.banks.items():
        if bank not in (*config.banks, NO_SPRAY):
            yield f"targets.banks.{label} = {bank!r}, but the banks are {', '.join(config.banks)}."
    if NO_SPRAY in config.banks:
        yield f"a bank can't be named {NO_SPRAY!r}, which means no spray. Choose another name."
    if (config.model.k or 1) > targets.views:
        yield f"model.k = {config.model.k} is more than targets.views = {targets.views}. Lower k."


def _camera_placed(camera: FieldCamera) -> Iterator[str]:
    given = camera.model_fields_set
    for key in sorted(given & FRUIT_KEYS):
        yield f".{key} has no use on a sprayer. Remove it; ignore_px hides parts of the picture."
    if not camera.marks:
        if missing := sorted({"x_mm", "height_mm", "fov_deg"} - given):
            yield f" lacks {', '.join(missing)}. Give its mounting, or four marks."
        return
    if given & MOUNTING_KEYS:
        yield " has both marks and a mounting. Keep one."
    # Seen from above, three marks turn the same way in the picture as on the ground.
    least_px2 = MIN_MARK_AREA_SHARE * math.prod(camera.size_px)
    for a, b, c in itertools.combinations(camera.marks, 3):
        in_picture, on_ground = (
            (b[i] - a[i]) * (c[i + 1] - a[i + 1]) - (b[i + 1] - a[i + 1]) * (c[i] - a[i])
            for i in (0, 2)
        )
        if abs(in_picture) < least_px2 or in_picture * on_ground >= 0:
            yield (
                ".marks are in a line, mixed up or mirrored. "
                "Each is [column, row, x_mm, y_mm], with y to the left."
            )
            return


def _tracks_seen(config: SprayerConfig) -> Iterator[str]:
    views = [ground_view(config, camera) for camera in config.camera]
    for n, nozzle in enumerate(config.ejector, 1):
        if not any(track_seen_mm(view, nozzle) for view in views):
            yield f"no camera sees the whole track of nozzle[{n}]. Raise a camera, or add one."


def _speed_works(config: SprayerConfig) -> Iterator[str]:
    limit = sprayer_limit(config)
    top_km_h = as_km_h(limit)
    if top_km_h <= config.travel.min_speed_km_h:
        yield f"no speed works: {limit.cause}. {limit.remedy}."
    elif config.travel.speed_km_h > top_km_h:
        yield (
            f"travel.speed_km_h = {config.travel.speed_km_h:g} is too fast: {limit.cause}. "
            f"The highest speed that works is {top_km_h:g} km/h. {limit.remedy}, or slow down."
        )


def as_km_h(limit: SpeedLimit) -> float:
    return math.floor(10 * limit.speed_mm_s / MM_S_PER_KM_H) / 10


def sprayer_limit(config: SprayerConfig) -> SpeedLimit:
    targets, limits = config.targets, list(encoder_limits(config.travel.encoder))
    views = [ground_view(config, camera) for camera in config.camera]
    # A model needs whole plants. Colour needs two sightings of any part.
    plant_mm, frames = (
        (targets.max_plant_mm, max(targets.views, 2)) if config.uses_model else (0, 2)
    )
    buffered = targets.mode == "green-on-green"
    clearance_mm = targets.margin_mm + targets.crop_buffer_mm * buffered
    across = len({nozzle.y_mm for nozzle in config.ejector})
    classify_ms = config.model.view_ms * across * config.uses_model
    for camera, view in zip(config.camera, views, strict=True):
        smear_mm = max_smear_mm(config, view)
        cause = f"camera {camera.name!r} would blur the plants"
        limits.append(
            SpeedLimit(1e6 * smear_mm / camera.exposure_us, cause, "Shorten its exposure_us")
        )
    for n, nozzle in enumerate(config.ejector, 1):
        by_camera = []
        for camera, view in zip(config.camera, views, strict=True):
            if seen_mm := track_seen_mm(view, nozzle):
                # One frame may be lost, and the last takes another to arrive.
                needed_ms = (
                    (frames + 2) * 1000 / camera.fps
                    + classify_ms
                    + HANDOVER_MS
                    + nozzle.open_lag_ms
                )
                room_mm = seen_mm[1] - plant_mm - nozzle.x_mm - clearance_mm
                few = f"camera {camera.name!r} gets too few frames of each plant"
                near = (
                    f"nozzle[{n}] is too near camera {camera.name!r} for a {needed_ms:.0f} ms delay"
                )
                window_mm = seen_mm[1] - seen_mm[0] - plant_mm
                by_camera.append(
                    min(
                        SpeedLimit(
                            window_mm * camera.fps / (frames + 1),
                            few,
                            "Raise its fps or its height",
                        ),
                        SpeedLimit(1000 * room_mm / needed_ms, near, "Move the camera forwards"),
                    )
                )
        limits += sorted(by_camera)[-1:]
    if config.uses_model:
        row_ms = classify_ms * targets.views
        cause = f"classifying falls behind, at model.view_ms = {config.model.view_ms:g}"
        limits.append(SpeedLimit(1000 * targets.max_plant_mm / row_ms, cause, "Use fewer views"))
    return min(limits)
