"""Measures one view of an item."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from cropline_models import masks
from cropline_models.masks import Mask
from cropline_models.measure.colour import colour_of
from cropline_models.measure.ends import SCAR, STEM_END, mark_stem_ends
from cropline_models.measure.kinds import looks_flat
from cropline_models.measure.outline import find_item
from cropline_models.measure.pixels import Array, box_of, fitted, picked, reduced
from cropline_models.measure.pose import Pose, ball_scale, flat_scale, sight_of
from cropline_models.measure.shape import shape_of, spread_of
from cropline_models.measure.spots import CONTRAST, HALO, NORMAL, SPOT, find_regions, spot_figures
from cropline_models.measure.stems import without_stems
from cropline_models.measure.surface import Globe, Patch
from cropline_models.pictures import Bgr

COLOUR_CELLS = 48
LEAST_STRETCH = 0.002
POWER_BY_UNIT = {"mm": 1, "mm2": 2}
# For background, normal skin, spot, halo, stem end and scar.
MASK_LABELS = np.array(
    [masks.BACKGROUND, masks.ITEM, masks.DEFECT, masks.ITEM, *[masks.STEM_END] * 2], np.uint8
)


class Settings(NamedTuple):
    flat: bool = False
    min_spot_mm: float = 1.5
    spot_contrast: float = CONTRAST
    skin_px: int = 512  # Spots are looked for at no more than this size.


@dataclass(frozen=True)
class Skin:
    """What one view shows of a round item. Directions are in the rig's frame."""

    pose: Pose
    aim: Array
    reach_rad: float
    outline_mm2: Array  # The outline's ellipse; its eigenvalues are the squared half axes.
    spots: list[Patch] = field(default_factory=list)
    halo: Patch | None = None
    ends: list[Array] = field(default_factory=list)  # Where a stem or calyx was recognised.
    scar: Patch | None = None  # It stays among the spots until all views are in.


class Measured(NamedTuple):
    figures: dict[str, float]
    skin: Skin | None  # None for a flat item.


def measure_view(
    bgr: Bgr, mask: Mask, pose: Pose, settings: Settings, labels: Mask | None = None
) -> Measured:
    """`mask` is the item with its stem. `labels` are a masks model's, for the same picture."""
    body, stems_px = without_stems(mask, flat=settings.flat)
    if settings.flat:
        return measure_flat(bgr, body, pose, settings, labels)
    middle_px = spread_of(body)[0]
    sight = sight_of(pose, middle_px)
    if sight.slant < 1 - LEAST_STRETCH:
        warp = np.column_stack([sight.squeeze, middle_px - sight.squeeze @ middle_px])
        size = body.shape[::-1]
        bgr = np.asarray(cv2.warpAffine(bgr, warp, size, borderMode=cv2.BORDER_REPLICATE))
        body = (cv2.warpAffine(body * 255, warp, size) > 127).view(np.uint8)
        stems_px = [warp @ (*stem, 1) for stem in stems_px]
        if labels is not None:
            labels = np.asarray(cv2.warpAffine(labels, warp, size, flags=cv2.INTER_NEAREST))
    shape = shape_of(body)
    radius_px = shape["diameter_mm"] / 2
    mm_per_px, nearness = ball_scale(pose, sight, radius_px, shape["width_mm"] / (2 * radius_px))
    figures = {
        name: value * mm_per_px ** POWER_BY_UNIT.get(name.rpartition("_")[2], 0)
        for name, value in shape.items()
    }
    bgr, regions, stems_px = _regions(bgr, body, stems_px, settings, labels)
    globe = Globe(np.minimum(regions, 1), radius_px * mm_per_px, nearness, sight.aim)
    step = max(regions.shape) // COLOUR_CELLS + 1
    grid = np.s_[step // 2 :: step, step // 2 :: step]
    weights = globe.weights(*(np.arange(side)[grid[0]] for side in regions.shape)) + 1e-9
    sound = _sound(regions[grid])
    figures |= colour_of(bgr[grid], sound, matrix=pose.colour_matrix, weights=weights)
    # A model knows stem ends itself, so nothing is inferred beyond what it marks.
    ends_px = (
        [] if labels is not None else stems_px + [p.mean(0) for p in _parts(regions, STEM_END)]
    )
    scar = _patch(globe, regions, SCAR)
    skin = Skin(
        pose,
        sight.aim,
        globe.reach_rad,
        globe.outline_mm2,
        _spots(globe, regions, settings.min_spot_mm) + ([scar] if scar else []),
        _patch(globe, regions, HALO),
        list(globe.place(np.array(ends_px))[0]) if ends_px else [],
        scar,
    )
    return Measured(figures, skin)


def measure_flat(
    bgr: Bgr, mask: Mask, pose: Pose, settings: Settings, labels: Mask | None = None
) -> Measured:
    """A leaf, or a plant from above. The mask may have several parts."""
    figures = shape_of(mask, flat_scale(pose))
    bgr, regions, _ = _regions(bgr, mask, [], settings, labels)
    mm_per_px = math.sqrt(figures["area_mm2"] / max(cv2.countNonZero(regions), 1))
    figures |= colour_of(bgr, _sound(regions), matrix=pose.colour_matrix)
    figures |= spot_figures(regions, mm_per_px, min_mm=settings.min_spot_mm)
    return Measured(figures | {"surface_seen": 0.5}, None)


def label_picture(bgr: Bgr) -> Mask:
    """Label each pixel as a masks model would, but with none. A stem counts as stem end."""
    labels = np.zeros(bgr.shape[:2], np.uint8)
    if (found := find_item(bgr)) is not None:
        labels[found.box] = picked(_label_item(found.bgr, found.mask), labels[found.box])
    return labels


def _label_item(bgr: Bgr, mask: Mask) -> Mask:
    flat = looks_flat(bgr, mask)
    body, stems_px = without_stems(mask, flat=flat)
    _, regions, _ = _regions(bgr, body, stems_px, Settings(flat), None)
    labels = np.where(body, np.uint8(masks.ITEM), masks.STEM_END * mask)
    skin = labels[box_of(body)]
    marks = picked(MASK_LABELS[regions], skin)
    np.copyto(skin, marks, where=(skin == masks.ITEM) & (marks > masks.ITEM))
    return labels


def _regions(
    bgr: Bgr, body: Mask, stems_px: list[Array], settings: Settings, labels: Mask | None
) -> tuple[Bgr, Mask, list[Array]]:
    """Cut the picture to the body and shrink it. Return it with its regions and its stems."""
    rows, columns = box = box_of(body)
    small = reduced(bgr[box], settings.skin_px)
    scale = len(small) / (rows.stop - rows.start)
    stems_px = [(stem - (columns.start, rows.start)) * scale for stem in stems_px]
    marks = None if labels is None else picked(labels[box], small)
    inside = fitted(body[box], small)
    regions = find_regions(
        small,
        inside if inside.any() else np.ones_like(inside),
        flat=settings.flat,
        contrast=settings.spot_contrast,
        spots=None if marks is None else (marks == masks.DEFECT).view(np.uint8),
    )
    if marks is not None:
        regions[(marks == masks.STEM_END) & (regions > 0)] = STEM_END
    elif not settings.flat:
        mark_stem_ends(small, regions, stems_px)
    return small, regions, stems_px


def _sound(regions: Mask) -> Mask:
    """The normal skin, unless there is none left."""
    normal = regions == NORMAL
    return np.asarray(normal if normal.any() else regions == regions.max(), np.uint8)


def _parts(regions: Mask, label: int) -> list[Array]:
    """The columns and rows of each part with that label, the largest first."""
    marked = (regions == label).view(np.uint8)
    if (points := cv2.findNonZero(marked)) is None:
        return []
    pixels = points.reshape(-1, 2)
    numbers = cv2.connectedComponents(marked)[1][pixels[:, 1], pixels[:, 0]]
    stops = np.cumsum(np.bincount(numbers)[1:-1])
    return sorted(np.split(pixels[numbers.argsort(kind="stable")], stops), key=len, reverse=True)


def _patch(globe: Globe, regions: Mask, label: int) -> Patch | None:
    marked = (regions == label).view(np.uint8)
    return globe.patch(cv2.findNonZero(marked).reshape(-1, 2)) if cv2.countNonZero(marked) else None


def _spots(globe: Globe, regions: Mask, min_spot_mm: float) -> list[Patch]:
    least_mm2 = math.pi / 4 * min_spot_mm**2
    # A pixel that is seen at all holds at most three times its own area of skin.
    parts = [each for each in _parts(regions, SPOT) if 3 * len(each) * globe.pixel_mm2 >= least_mm2]
    patches = map(globe.patch, parts)
    return [patch for patch in patches if patch and patch.area_mm2 >= least_mm2]
