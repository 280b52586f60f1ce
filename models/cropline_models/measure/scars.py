"""Finds the scar that a stalk leaves: a dry, straw or green core inside a darker rim.

Rot is darkest in its middle and browner than the skin beside it, and mould is white or grey.
"""

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.pixels import Array, grown, outlines_of
from cropline_models.measure.spots import SPOT
from cropline_models.pictures import Bgr

# Shares of the fruit's diameter. A rim is often found in pieces, with gaps between them.
SMALLEST_SCAR, LARGEST_SCAR, GAP = 0.12, 0.33, 0.02
MIN_ASPECT = 0.33
# Rings of samples, a tenth of the patch's radius apart.
CORE, INSIDE_RIM, RIM = slice(0, 6), slice(5, 9), slice(4, 12)
COLLAR, BEYOND = slice(11, 16), slice(13, 16)
MAX_OFF_FRUIT, MAX_SPOTTED, MAX_CORE_GAIN = 0.1, 0.03, 1.5
RIM_SHARE, LEAST_RINGED = 0.9, 0.6  # Of the brightness on either side, and of the way round.
CORE_HUES_DEG, LEAST_CORE_SATURATION = (15, 75), 0.25
_BEARINGS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_RINGS = np.arange(1, 17)[:, None, None] / 10 * np.c_[np.cos(_BEARINGS), np.sin(_BEARINGS)]


def find_scar(bgr: Bgr, regions: Mask, diameter_px: float) -> Array | None:
    """Return its outline. A fruit has only one."""
    gap_px = max(round(GAP * diameter_px), 1)
    hulls = map(cv2.convexHull, outlines_of(grown((regions == SPOT).view(np.uint8), gap_px)))
    least_px, most_px = (each * diameter_px / 2 + gap_px for each in (SMALLEST_SCAR, LARGEST_SCAR))
    fitting = [hull for hull in hulls if least_px**2 < cv2.contourArea(hull) / np.pi < most_px**2]
    if not fitting:
        return None
    hull = max(fitting, key=cv2.contourArea)
    m = cv2.moments(hull)
    spread = np.array([[m["mu20"], m["mu11"]], [m["mu11"], m["mu02"]]]) / m["m00"]
    _, squares, axes = cv2.eigen(spread)
    radii_px = 2 * np.sqrt(squares) - gap_px
    if radii_px[1, 0] < MIN_ASPECT * radii_px[0, 0]:
        return None
    places = _RINGS @ (radii_px * axes) + (m["m10"] / m["m00"], m["m01"] / m["m00"])
    return hull if _is_scar(bgr, regions, places.astype(np.float32)) else None


def _is_scar(bgr: Bgr, regions: Mask, places: Array) -> bool:
    colours = cv2.remap(bgr, places, None, cv2.INTER_LINEAR)
    grey = cv2.cvtColor(colours, cv2.COLOR_BGR2GRAY)
    core = np.sort(grey[CORE], axis=None)
    beside = np.minimum(grey[COLLAR].max(axis=0), core[len(core) * 85 // 100])
    rim = grey[RIM].min(axis=0)
    if np.count_nonzero(rim < RIM_SHARE * beside) < LEAST_RINGED * len(rim):
        return False
    if np.median(rim) > RIM_SHARE * np.median(grey[INSIDE_RIM]):
        return False  # Glare lights the middle of a dark patch, but a true rim is a thin line.
    if core[len(core) // 2] > MAX_CORE_GAIN * grey[COLLAR].mean():
        return False  # A scuff on dark skin.
    labels = cv2.remap(regions, places, None, cv2.INTER_NEAREST)
    if np.mean(labels[RIM] == 0) > MAX_OFF_FRUIT or np.mean(labels[BEYOND] == SPOT) > MAX_SPOTTED:
        return False
    hue_deg, saturation = _tint(colours[CORE])
    skin_hue_deg, _ = _tint(colours[COLLAR], labels[COLLAR])
    lowest_deg, highest_deg = CORE_HUES_DEG
    return (
        max(lowest_deg, skin_hue_deg) < hue_deg < highest_deg and saturation > LEAST_CORE_SATURATION
    )


def _tint(colours: Array, among: Array | None = None) -> tuple[float, float]:
    """Hue and saturation of the mean. Purple is below 0, so that hue rises from red to green."""
    mean = np.array([[cv2.mean(colours, among)[:3]]], np.float32)
    hue_deg, saturation, _ = cv2.cvtColor(mean, cv2.COLOR_BGR2HSV)[0, 0].tolist()
    return (hue_deg + 90) % 360 - 90, saturation
