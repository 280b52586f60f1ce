"""Finds the pixels that differ from an item's own sound skin.

A round fruit darkens towards its edge, so each pixel is held against the skin as it is lit just
there.
"""

from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.faded import GLARE_LEVEL, LEAST_VIVID, PLAIN_HUES, faded_patches
from cropline_models.measure.pale import pale_marks
from cropline_models.measure.pixels import (
    Array,
    filled,
    grown,
    opened,
    outlines_of,
    picked,
    reduced,
    shrunk,
)
from cropline_models.pictures import Bgr

SKIN_CELLS, LEAST_CELLS, LARGEST_DIP_CELLS = 32, 12, 6
NOISE_LEVELS = 10
MIN_TINT_CHANGE = 0.14
EDGE_REACH = 0.014  # Of the item's longer side.
EDGE_SAMPLES, SHARP_SHARE = 24, 0.5
LEAST_SHARP, RINGED = 0.45, 0.95  # Shares of an outline.
GREY_SHARE = 0.45  # Of the saturation of the more colourful skin.
# OpenCV's hues run from 0 to 180: red is 0, yellow 30 and green 60.
LEAF_HUES, LESION_HUE, YELLOWED_HUE = (26, 90), 28, 34
RED_HUES, PURPLE_HUE, BROWNER_HUE = (172, 8), 150, 5
AROUND = np.array([(-1, -1), (0, -1), (1, -1), (1, 0)])
ONES = np.ones(3, np.float32)
LOG_LEVELS = np.log(np.arange(256, dtype=np.float32).clip(1))
# The logarithm of a ball's brightness is nearly a sum of these, which are its normals.
_X, _Y = np.mgrid[-1 : 1 : SKIN_CELLS * 1j, -1 : 1 : SKIN_CELLS * 1j].reshape(2, -1) * 0.97
_Z = np.sqrt(np.maximum(1 - _X**2 - _Y**2, 0.02))
BALL = np.column_stack([np.ones_like(_X), _X, _Y, _Z]).astype(np.float32)
STIFFNESS = np.diag(np.array([1e-3, 0.3, 0.3, 0.1], np.float32))


class Light(NamedTuple):
    """Brightness is that of the strongest channel, in which blush is as bright as ground colour."""

    smooth: Array  # Of a smooth ball under this light.
    local: Array  # Of sound skin just there.
    usual_hsv: list[int]
    vivid_saturation: int


def discoloured(bgr: Bgr, inner: Mask, flat: bool, contrast: float) -> tuple[Mask, Mask]:
    """Return the spots, and the pixels that are at least a little off."""
    square = cv2.resize(bgr, (4 * SKIN_CELLS,) * 2, interpolation=cv2.INTER_NEAREST_EXACT)
    small = reduced(square, SKIN_CELLS)
    skin = picked(inner, small)
    if cv2.countNonZero(skin) < LEAST_CELLS:
        return np.zeros_like(inner), np.zeros_like(inner)
    if (pale := None if flat else pale_marks(bgr, inner, small, skin)) is not None:
        # Beside a pale mark, sound skin would pass for dark.
        inner = inner & (1 - grown(pale, 2))
        skin = max(skin & (1 - grown(picked(pale, small), 1)), skin, key=_is_enough)
    light = _light_on(small, max(shrunk(skin, 1), skin, key=_is_enough))
    hue, saturation, value = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV))
    usual_hue, usual_saturation, usual_value = light.usual_hsv

    def under(level: Array, share: float) -> Array:
        limit = cv2.convertScaleAbs(np.maximum(np.minimum(share * level, level - NOISE_LEVELS), 0))
        return np.asarray(value < cv2.resize(limit, value.shape[::-1])).view(np.uint8)

    if flat and LEAF_HUES[0] <= usual_hue <= LEAF_HUES[1] and usual_saturation > 50:
        # A leaf's folds cast deep shade, so its hue says more than its brightness.
        warm = ((hue <= min(LESION_HUE, usual_hue - 7)) | (hue > PURPLE_HUE)) & (saturation > 25)
        strong = (under(light.local, max(1 - 2.4 * contrast, 0.1)) | warm) & inner
        mild = strong | (hue <= min(YELLOWED_HUE, usual_hue - 4))
        return filled(_without_specks(strong), inner), mild
    strong = under(light.local, 1 - contrast) & inner
    if RED_HUES[1] < usual_hue < RED_HUES[0] and cv2.countNonZero(strong):
        blush = ((hue <= RED_HUES[1]) | (hue >= RED_HUES[0])) & (saturation > 130)
        strong &= ~blush | under(light.local, 0.4)
    if light.vivid_saturation > LEAST_VIVID and usual_value > 4 * NOISE_LEVELS:
        # Mould is grey. So is glare, but that is brighter than the skin.
        grey = inner & (saturation < int(GREY_SHARE * light.vivid_saturation))
        if cv2.countNonZero(grey):
            strong |= grey & (value < GLARE_LEVEL) & under(light.smooth + NOISE_LEVELS, 1.0)
    spots = _sharp(bgr, inner, strong, contrast, usual_value)
    # Rot that runs into shade has failed with it, but its browner part may have an edge.
    brown_hue, failed = usual_hue - BROWNER_HUE, strong & (1 - spots)
    if PLAIN_HUES[0] <= brown_hue <= PLAIN_HUES[1] and cv2.countNonZero(failed):
        brown = (hue <= brown_hue) | (hue > PURPLE_HUE) | (value < 2 * NOISE_LEVELS)
        spots |= _sharp(bgr, inner, opened(failed & brown), contrast, usual_value)
    if (faded := faded_patches(square, saturation, inner)) is not None:
        spots |= filled(_without_specks(faded), inner)
    if pale is not None:
        spots |= pale
    return spots, under(light.local, 1 - contrast / 2) if cv2.countNonZero(spots) else strong


def _is_enough(skin: Mask) -> bool:
    return cv2.countNonZero(skin) >= LEAST_CELLS


def _without_specks(mask: Mask) -> list[Array]:
    return [outline for outline in outlines_of(mask) if len(outline) > 3]


def _sharp(bgr: Bgr, inner: Mask, patches: Mask, contrast: float, usual_value: int) -> Mask:
    """A spot has an edge: a short step across it makes most of the change. Shade comes slowly."""
    if not (outlines := _without_specks(patches)):
        return np.zeros_like(inner)
    samples = [outline[:: len(outline) // EDGE_SAMPLES + 1] for outline in outlines]
    points = np.concatenate(samples)
    reach_px = max(round(EDGE_REACH * max(inner.shape)), 1)
    steps = []
    for offsets in (AROUND * reach_px, AROUND * 3 * reach_px):
        x, y = np.moveaxis(np.stack([points + offsets, points - offsets]), -1, 0)
        at = y.clip(0, inner.shape[0] - 1) * inner.shape[1] + x.clip(0, inner.shape[1] - 1)
        one, other = bgr.reshape(-1, 3).take(at, axis=0)
        on_skin = inner.take(at).all(axis=0)
        steps.append((_strongest(cv2.absdiff(one, other)) * on_skin).max(axis=1))
    clear = on_skin.sum(axis=1) >= 3
    level = np.maximum(_strongest(np.maximum(one, other)).max(axis=1), 0.5 * usual_value)
    sharp = (steps[0] > SHARP_SHARE * steps[1]) & (steps[0] > contrast / 2 * level)
    starts = np.cumsum([0, *map(len, samples[:-1])])
    weights = np.where(clear, 1, 0.1)
    counts = np.add.reduceat(np.ones(len(points)), starts)
    edged = np.add.reduceat(weights * (sharp - LEAST_SHARP), starts) > 0
    # Shade reaches the fruit's rim, so a patch with brighter skin all round may be soft.
    ringed = (
        np.add.reduceat((clear & (steps[1] > contrast * level)) * 1.0, starts) > RINGED * counts
    )
    return filled(list(compress(outlines, edged | ringed)), inner)


def _strongest(colours: Array) -> Array:
    return np.asarray(np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2]))


def _light_on(small: Array, skin: Array) -> Light:
    hsv = cv2.cvtColor(small, cv2.COLOR_BGR2HSV)
    value, inside = cv2.extractChannel(hsv, 2), np.flatnonzero(skin)
    rows, levels = BALL.take(inside, axis=0), LOG_LEVELS.take(value.take(inside))
    # Rot may cover most of a view, so the fit starts from the brightest skin.
    kept = levels >= np.sort(levels)[9 * len(levels) // 10] - 0.35
    for _ in range(3):
        used = rows.T * kept
        fit = cv2.solve(used @ rows + STIFFNESS, used @ levels[:, None])[1].ravel()
        misfit = np.abs(levels - rows @ fit)
        kept = misfit <= max(0.12, misfit.min())
    smooth = np.exp(BALL @ fit).reshape(skin.shape)
    sound = np.dstack([small, hsv[..., 1]]).reshape(-1, 4).take(inside[kept], axis=0)
    sound.sort(axis=0, kind="stable")
    usual, vivid_saturation = sound[len(sound) // 2, :3], int(sound[4 * len(sound) // 5, 3])
    # Closing fills the dips that spots make, and leaves a slope into shade as it is.
    beyond = 255 * (1 - grown(skin, 2))
    closed = shrunk(grown(value * skin, LARGEST_DIP_CELLS) | beyond, LARGEST_DIP_CELLS)
    # A patch too large to be filled is no shade if it has another colour.
    colours = small.reshape(-1, 3).astype(np.float32)
    tints = colours / (colours @ ONES + 1)[:, None] - usual / (usual @ ONES + 1)
    changed = grown((np.abs(tints) @ ONES > MIN_TINT_CHANGE).reshape(skin.shape) & skin, 1)
    local = np.where(changed, smooth, np.minimum(closed, 1.05 * smooth))
    usual_hsv = cv2.cvtColor(usual[None, None], cv2.COLOR_BGR2HSV)[0, 0].tolist()
    return Light(smooth, local, usual_hsv, vivid_saturation)
