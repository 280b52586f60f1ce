"""Checks across a conveyor's keys."""

import math
from collections import Counter
from collections.abc import Iterator

from cropline_edge.config.conveyor import ConveyorConfig
from cropline_edge.config.speed import device_problems, longest_pulse_mm, lowest_limit
from cropline_edge.core.slip import ENOUGH_LENGTHS, REACH_LENGTHS
from cropline_models.segmentation.catalogue import WATERSHED


def conveyor_problems(config: ConveyorConfig) -> list[str]:
    checks = (
        _lanes_exist,
        _belt_followed,
        _set_speed_watched,
        _items_fit,
        _eyes_come_first,
        _pulses_fit,
        _parting,
    )
    problems = [problem for check in checks for problem in check(config)]
    return [*problems, *device_problems(config, config.belt.encoder)]


def _lanes_exist(config: ConveyorConfig) -> Iterator[str]:
    named = {
        **{f"photo_eye[{n}].lane": [eye.lane] for n, eye in enumerate(config.photo_eye, 1)},
        **{f"ejector[{n}].lane": [e.lane] for n, e in enumerate(config.ejector, 1)},
        **{f"camera[{n}].lanes": c.lanes or [] for n, c in enumerate(config.camera, 1)},
    }
    for lane, count in Counter(eye.lane for eye in config.photo_eye).items():
        if count > 1:
            yield f"{count} photo-eyes are on lane {lane}. Keep one."
    for key, lanes in named.items():
        if max(lanes, default=0) > config.belt.lanes:
            yield f"{key} names lane {max(lanes)}, but belt.lanes = {config.belt.lanes}."
        if len(set(lanes)) < len(lanes):
            yield f"{key} names a lane twice. List each once."


def _belt_followed(config: ConveyorConfig) -> Iterator[str]:
    belt = config.belt
    if belt.encoder and belt.running:
        yield "belt has both an encoder and a running input. Keep the encoder."
    if not (belt.encoder or belt.running or config.station.shadow):
        yield (
            "belt needs [belt.encoder] or [belt.running]. "
            "Otherwise ejectors would fire at the wrong fruit after a stop."
        )
    # After a stop, a jet can't resume until the next pulse. It must not skip a fruit's middle.
    coarsest_mm = min(config.items.min_length_mm / 20, config.items.min_gap_mm)
    if belt.encoder and belt.encoder.mm_per_pulse > coarsest_mm:
        yield (
            f"belt.encoder.mm_per_pulse = {belt.encoder.mm_per_pulse:g} is too coarse to aim at "
            f"these items. Use an encoder with {coarsest_mm:g} mm a pulse or less."
        )


def _set_speed_watched(config: ConveyorConfig) -> Iterator[str]:
    items, aimed = config.items, config.belt.running and not config.station.shadow
    least_mm = items.max_length_mm + (ENOUGH_LENGTHS + 1) * items.min_length_mm
    for lane in config.lanes if aimed else ():
        if max((c.field_mm for c in config.cameras_over(lane)), default=math.inf) < least_mm:
            yield (
                f"no camera follows a fruit on lane {lane} far enough to check a set speed. Fit a "
                f"[belt.encoder], or move one back until its field_mm is {least_mm:g} or more."
            )
    for n, ejector in enumerate(config.ejector if aimed else (), 1):
        last_mm = max((c.position_mm for c in config.cameras_over(ejector.lane)), default=math.inf)
        if ejector.position_mm > (furthest_mm := last_mm + REACH_LENGTHS * items.min_length_mm):
            yield (
                f"ejector[{n}].position_mm = {ejector.position_mm:g} is too far for a belt with no "
                "encoder: a change of speed that no camera can notice would make it miss. "
                f"Fit a [belt.encoder], or move it to {furthest_mm:g} or nearer."
            )


def _items_fit(config: ConveyorConfig) -> Iterator[str]:
    items = config.items
    if items.min_length_mm > items.max_length_mm:
        yield "items.min_length_mm is above items.max_length_mm. Swap them."
    for n, camera in enumerate(config.camera, 1):
        if camera.field_mm < 1.2 * items.max_length_mm:
            yield (
                f"camera[{n}].field_mm = {camera.field_mm:g} can't show a whole item. "
                f"Move the camera back until it sees {1.2 * items.max_length_mm:g} mm of belt."
            )
        if camera.field_mm > 20 * items.min_length_mm:
            yield (
                f"camera[{n}].field_mm = {camera.field_mm:g} makes the smallest item too small to "
                f"find. Move closer, or crop it, to see at most {20 * items.min_length_mm:g} mm."
            )


def _eyes_come_first(config: ConveyorConfig) -> Iterator[str]:
    for n, eye in enumerate(config.photo_eye, 1):
        for camera in config.cameras_over(eye.lane):
            if eye.position_mm > camera.position_mm:
                yield (
                    f"photo_eye[{n}].position_mm = {eye.position_mm:g} is after camera "
                    f"{camera.name!r}. Mount it first; positions grow in the direction of travel."
                )


def _pulses_fit(config: ConveyorConfig) -> Iterator[str]:
    needed_ms = math.ceil(1000 * longest_pulse_mm(config) / config.belt.speed_mm_s)
    for n, ejector in enumerate(config.ejector, 1):
        if ejector.max_on_ms < needed_ms:
            yield (
                f"ejector[{n}].max_on_ms = {ejector.max_on_ms:g} is less than the {needed_ms} ms "
                "that the longest item needs. Raise it, if the valve allows, or speed the belt up."
            )


def _parting(config: ConveyorConfig) -> Iterator[str]:
    for lane in config.lanes:
        cameras = config.cameras_over(lane)
        others = [camera.name for camera in cameras if camera.segmentation != WATERSHED]
        if 0 < len(others) < len(cameras):
            yield (
                f"camera {others[0]!r} can't take views of the fruit that another parts on lane "
                f'{lane}. Set segmentation = "{WATERSHED}" for every camera over it.'
            )
    items = config.items
    # The jet keeps a quarter of the shortest fruit from its ends, and is up to min_gap_mm wide.
    too_wide = config.ejector and items.min_gap_mm > items.min_length_mm / 4
    if too_wide and any(camera.segmentation == WATERSHED for camera in config.camera):
        yield (
            f"items.min_gap_mm = {items.min_gap_mm:g} says that the ejector is too wide for one "
            f"of two touching fruit; that needs {items.min_length_mm / 4:g} mm or less. "
            f'Fit a narrower jet, or remove segmentation = "{WATERSHED}".'
        )


def speed_problems(config: ConveyorConfig) -> Iterator[str]:
    limit = lowest_limit(config)
    if limit.speed_mm_s < 1:
        yield f"no belt speed works: {limit.cause}. {limit.remedy}."
    elif config.belt.speed_mm_s > limit.speed_mm_s:
        yield (
            f"belt.speed_mm_s = {config.belt.speed_mm_s:g} is too fast: {limit.cause}. The highest "
            f"speed that works is {math.floor(limit.speed_mm_s)} mm/s. "
            f"{limit.remedy}, or slow down."
        )
