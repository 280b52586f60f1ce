"""The highest belt speed that a machine's geometry allows, and what sets it."""

from collections.abc import Iterator
from typing import NamedTuple

from cropline_edge.config.conveyor import ConveyorConfig, EncoderSection
from cropline_edge.config.schema import Config
from cropline_edge.core.geometry import HANDOVER_MS, inset_mm, view_zones, zone_length_mm
from cropline_edge.core.tracker import SIGHTINGS_TO_CONFIRM

MAX_ENCODER_EDGES_S = 16_000
MIN_PULSE_MS = 4


class SpeedLimit(NamedTuple):
    speed_mm_s: float
    cause: str
    remedy: str


def lowest_limit(config: ConveyorConfig) -> SpeedLimit:
    return min(
        [
            *_frames(config),
            *_decisions(config),
            *_valves(config),
            *encoder_limits(config.belt.encoder),
            _throughput(config),
        ]
    )


def _frames(config: ConveyorConfig) -> Iterator[SpeedLimit]:
    for camera in config.camera:
        # Two frames a view, so that one may be lost.
        zone_mm = zone_length_mm(camera, config.items)
        frame_mm = zone_mm / 2
        if not all(map(config.eye_on, config.lanes_seen_by(camera))):
            entering_mm = config.items.max_length_mm / 2 + zone_mm
            frame_mm = min(frame_mm, entering_mm / (SIGHTINGS_TO_CONFIRM + 1))
        yield SpeedLimit(
            frame_mm * camera.fps,
            f"camera {camera.name!r} gets too few frames of each item",
            "Raise its fps or field_mm, or lower its views",
        )


def _decisions(config: ConveyorConfig) -> Iterator[SpeedLimit]:
    half_item_mm = config.items.max_length_mm / 2
    # At worst every lane's views arrive together and wait for one classifier.
    classify_ms = config.model.view_ms * sum(map(len, map(config.lanes_seen_by, config.camera)))
    for n, ejector in enumerate(config.ejector, 1):
        for camera in config.cameras_over(ejector.lane):
            last_view_mm = view_zones(camera, config.items)[-1].aim_mm
            room_mm = ejector.position_mm - last_view_mm - half_item_mm
            # One frame passes before the exposure, and one more until it is delivered.
            needed_ms = 2000 / camera.fps + classify_ms + HANDOVER_MS + ejector.open_lag_ms
            yield SpeedLimit(
                1000 * room_mm / needed_ms,
                f"ejector[{n}].position_mm = {ejector.position_mm:g} is too near camera "
                f"{camera.name!r} for the {needed_ms:.0f} ms that deciding takes",
                "Move the ejector further down the belt",
            )


def _valves(config: ConveyorConfig) -> Iterator[SpeedLimit]:
    shortest_mm = config.items.min_length_mm
    pulse_mm = shortest_mm - 2 * inset_mm(shortest_mm, config.items)
    for n, ejector in enumerate(config.ejector, 1):
        shortest_ms = max(ejector.close_lag_ms - ejector.open_lag_ms, 0) + MIN_PULSE_MS
        yield SpeedLimit(
            1000 * pulse_mm / shortest_ms,
            f"ejector[{n}] can't close before the next item comes",
            "Fit a faster valve",
        )


def _throughput(config: ConveyorConfig) -> SpeedLimit:
    items = config.items
    pitch_mm = (items.min_length_mm + items.max_length_mm) / 2 + items.min_gap_mm
    row_ms = config.model.view_ms * sum(map(config.views_on, config.lanes))
    return SpeedLimit(
        1000 * pitch_mm / row_ms,
        f"classifying falls behind a full belt, at model.view_ms = {config.model.view_ms:g}",
        "Use fewer views, or let `cropline doctor` measure view_ms",
    )


def encoder_limits(encoder: EncoderSection | None) -> Iterator[SpeedLimit]:
    if encoder:
        pulses_s = MAX_ENCODER_EDGES_S // (1 if encoder.pin_b is None else 4)
        yield SpeedLimit(
            pulses_s * encoder.mm_per_pulse,
            f"the encoder would give over {pulses_s} pulses a second",
            "Fit a coarser encoder",
        )


def device_problems(config: Config, encoder: EncoderSection | None) -> Iterator[str]:
    """Name the devices that can't keep up with anything that moves."""
    for n, camera in enumerate(config.camera, 1):
        if not camera.follows_motion:
            yield (
                f"camera[{n}] can't follow motion: RTSP gives no exposure time, and "
                "multiplexed cameras take turns. Use it on a stand."
            )
    if encoder and config.gpio.backend != "gpiod":
        yield "an encoder needs gpio.backend = 'gpiod'; RPi.GPIO would lose its pulses."


def longest_pulse_mm(config: ConveyorConfig) -> float:
    longest_mm = config.items.max_length_mm
    return longest_mm - 2 * inset_mm(longest_mm, config.items)
