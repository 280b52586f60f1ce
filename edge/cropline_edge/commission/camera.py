"""Measures a camera: its exposure, focus, background, scale and colour."""

import math
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cropline_edge.commission.looking import frames_of
from cropline_edge.config.conveyor import BeltCamera, ConveyorConfig
from cropline_edge.config.field_view import ground_view, max_smear_mm
from cropline_edge.config.schema import CameraSection, Config
from cropline_edge.config.sprayer import MM_S_PER_KM_H, FieldCamera, SprayerConfig
from cropline_edge.station.lane_picture import lane_picture, region_of
from cropline_edge.station.measuring import shot_of
from cropline_edge.station.stand_line import unscaled_scene
from cropline_models.errors import InputError
from cropline_models.files import write_atomically
from cropline_models.image_quality import blur_px
from cropline_models.locate import Locator
from cropline_models.masks import Mask
from cropline_models.measure.cards import Correction, from_colour_card, from_grey_card
from cropline_models.measure.outline import outline_against
from cropline_models.measure.pixels import outlines_of
from cropline_models.measure.pose import Pose
from cropline_models.pictures import Bgr, read_picture

LOOK_S, BACKGROUND_S, BACKGROUND_FRAMES = 0.4, 1.0, 15
# Highlights sit just below white, leaving room for a paler fruit.
HIGHLIGHT_LEVEL, HIGHLIGHT_TOLERANCE = 225, 10
GAMMA = 2.2
EXPOSURE_TRIES = 8
MAX_SMEAR_PX = 1.5
FOCUS_STEPS = 7


class Reading(NamedTuple):
    blur_px: float
    highlight: int
    clipped: float
    bgr: Bgr


def read_quality(camera: CameraSection, bgr: Bgr) -> Reading:
    region = region_of(bgr, camera)
    height, width = region.shape[:2]
    brightest = region[::2, ::2].max(axis=2)
    return Reading(
        blur_px(region[height // 4 : -height // 4, width // 4 : -width // 4]),
        round(float(np.percentile(brightest, 99))),
        float((brightest >= 254).mean()),
        bgr,
    )


def live_quality(camera: CameraSection, for_s: float) -> Iterator[Reading]:
    every = max(round(0.25 / camera.frame_interval_s), 1)
    for number, frame in enumerate(frames_of(camera, for_s)):
        if number % every == 0:
            yield read_quality(camera, frame.bgr)


def find_exposure_us(config: Config, camera: CameraSection) -> int:
    _require_settings(camera)
    longest_us = _longest_exposure_us(config, camera)
    exposure_us = min(camera.exposure_us, longest_us)
    for _ in range(EXPOSURE_TRIES):
        highlight = _try(camera, exposure_us=exposure_us).highlight
        if abs(highlight - HIGHLIGHT_LEVEL) <= HIGHLIGHT_TOLERANCE:
            return exposure_us
        if highlight < HIGHLIGHT_LEVEL and exposure_us == longest_us:
            raise InputError(
                f"camera {camera.name!r} is too dark even at {longest_us} µs, the longest exposure "
                "that the speed and frame rate allow. Add light, or raise its gain."
            )
        # A clipped picture does not say how much too bright it is.
        factor = (
            0.4 if highlight >= 254 else (HIGHLIGHT_LEVEL / max(highlight, 30)) ** (0.8 * GAMMA)
        )
        exposure_us = min(max(round(exposure_us * factor), 1), longest_us)
    raise InputError(f"no exposure suits camera {camera.name!r}. Dim or steady the light.")


def find_focus(camera: CameraSection, low: float, high: float) -> float:
    """Sweep a motorised lens, and then again around the sharpest setting."""
    _require_settings(camera)
    best, step = (low + high) / 2, (high - low) / (FOCUS_STEPS - 1)
    for _ in range(2):
        offsets = range(-(FOCUS_STEPS // 2), FOCUS_STEPS // 2 + 1)
        tries = {round(min(max(best + n * step, low), high), 2) for n in offsets}
        best, step = min(tries, key=lambda focus: _try(camera, focus=focus).blur_px), step / 4
    return best


def take_background(camera: CameraSection, output: Path) -> None:
    frames = deque((frame.bgr for frame in frames_of(camera, BACKGROUND_S)), BACKGROUND_FRAMES)
    median = np.median(frames, axis=0).astype(np.uint8)
    write_atomically(output, cv2.imencode(".png", median)[1].tobytes())


def measure_field_mm(camera: CameraSection, length_mm: float) -> tuple[float, float]:
    """Return the field, and millimetres a pixel, from a card along the belt or across a stand."""
    if not camera.background:
        raise InputError(
            "this needs the empty belt or stand. Run `cropline calibrate background` first."
        )
    bgr, background = _try(camera).bgr, read_picture(camera.background)
    if bgr.shape != background.shape:
        raise InputError(f"{camera.background} has another size than the frames. Take it again.")
    picture, empty = (
        lane_picture(each, camera, 0, 1)
        if isinstance(camera, BeltCamera)
        else region_of(each, camera)
        for each in (bgr, background)
    )
    locator = Locator(unscaled_scene(camera), empty)
    blobs = locator.find(picture)
    whole = len(blobs) == 1 and not (blobs[0].left_cut or blobs[0].right_cut)
    box = locator.box(picture, blobs[0].left_mm, blobs[0].right_mm) if whole else None
    shot = box and shot_of(picture, box, locator, Pose(1))
    card = outline_against(shot.bgr, shot.empty) if shot and shot.empty is not None else None
    if card is None:
        raise InputError(
            f"camera {camera.name!r} must see one whole thing, and sees {len(blobs)} or a part. "
            "Lay a card of known length in the middle of its picture."
        )
    mm_per_px = length_mm / _length_px(card)
    return round(mm_per_px * picture.shape[1], 1), round(mm_per_px, 4)


def measure_colour(camera: CameraSection, grey_reflectance: float | None) -> Correction:
    """From a grey card of that reflectance, or else from a 24-patch card."""
    bgr = region_of(_try(camera).bgr, camera)
    try:
        return from_grey_card(bgr, grey_reflectance) if grey_reflectance else from_colour_card(bgr)
    except InputError as error:
        raise InputError(f"the picture of camera {camera.name!r} {error}") from None


def _length_px(card: Mask) -> float:
    """A card never lies quite straight, and an error here would be in every size."""
    _, sides_px, turn_deg = cv2.minAreaRect(outlines_of(card)[0])
    side = round(turn_deg / 90) % 2
    askew = math.radians(turn_deg - 90 * round(turn_deg / 90))
    rows = card.sum(axis=1)
    middle = int(np.flatnonzero(rows).mean())
    reach = max(round(sides_px[1 - side] / 8), 1)
    return float(rows[middle - reach : middle + reach].mean()) * math.cos(askew)


def _try(camera: CameraSection, **settings: float) -> Reading:
    (last,) = deque(frames_of(camera.model_copy(update=settings), LOOK_S), 1)
    return read_quality(camera, last.bgr)


def _require_settings(camera: CameraSection) -> None:
    if camera.kind not in ("csi", "usb"):
        raise InputError(
            f"camera {camera.name!r} is of kind {camera.kind}, which can't be set from here."
        )


def _longest_exposure_us(config: Config, camera: CameraSection) -> int:
    longest_s = 1 / camera.fps
    if isinstance(config, ConveyorConfig) and isinstance(camera, BeltCamera):
        size_px = camera.region_px[2:] if camera.region_px else camera.size_px
        mm_per_px = camera.field_mm / size_px[camera.direction in ("up", "down")]
        longest_s = min(longest_s, MAX_SMEAR_PX * mm_per_px / config.belt.speed_mm_s)
    if isinstance(config, SprayerConfig) and isinstance(camera, FieldCamera):
        smear_mm = max_smear_mm(config, ground_view(config, camera))
        longest_s = min(longest_s, smear_mm / (config.travel.speed_km_h * MM_S_PER_KM_H))
    return max(math.floor(1e6 * longest_s), 1)
