"""Divides an item into normal skin, spots and the halo around them."""

import cv2
import numpy as np

from cropline_models.masks import Mask
from cropline_models.measure.kinds import looks_flat
from cropline_models.measure.pixels import box_of, framed, grown, opened, shrunk
from cropline_models.measure.skin import discoloured
from cropline_models.pictures import Bgr

NORMAL, SPOT, HALO = 1, 2, 3
CONTRAST = 0.25
HALO_REACH = 0.05  # Of the item's longer side.


def find_regions(
    bgr: Bgr,
    mask: Mask,
    *,
    flat: bool | None = None,
    contrast: float = CONTRAST,
    spots: Mask | None = None,
) -> Mask:
    """Return 0 outside the mask of 0 and 1, and NORMAL, SPOT or HALO inside.

    A spot is darker than the skin by `contrast`, grey, faded or pale; on a green leaf, yellow to
    brown. Given `spots`, such as a model's, only their halo is added.
    """
    regions, box = mask.astype(np.uint8), box_of(mask.view(np.uint8))
    if not regions.any():
        return regions
    bgr, inside = bgr[box], regions[box].copy()
    flat = looks_flat(bgr, inside) if flat is None else flat
    # The edge's own pixels are mixed with the background.
    inner = shrunk(framed(inside, 1), 1 + max(inside.shape) // 150)[1:-1, 1:-1]
    found, mild = discoloured(bgr, inner, flat, contrast)
    if spots is not None:
        found = spots[box] & inside
    if cv2.countNonZero(found):
        near = grown(found, round(HALO_REACH * max(inside.shape)) + 1)
        ring = mild & inner & near & (1 - found)
        # A sharp spot has a blurred rim too, but only a pixel wide.
        ring = np.asarray(opened(ring), np.uint8)
        _, parts = cv2.connectedComponents(ring | grown(found, 1))
        touches = np.bincount(parts[found > 0], minlength=parts.max() + 1) > 0
        regions[box] += found + 2 * (ring & touches[parts])
    return regions


def spot_figures(regions: Mask, mm_per_px: float = 1.0, *, min_mm: float = 0) -> dict[str, float]:
    """For something flat. Spots less than `min_mm` across are left out."""
    stats = cv2.connectedComponentsWithStats((regions == SPOT).view(np.uint8))[2]
    areas = stats[1:, cv2.CC_STAT_AREA] * mm_per_px**2
    areas = areas[areas >= np.pi / 4 * min_mm**2]
    return {
        "spot_count": len(areas),
        "spot_area_mm2": float(areas.sum()),
        "largest_spot_mm2": float(areas.max(initial=0)),
        "halo_area_mm2": np.count_nonzero(regions == HALO) * mm_per_px**2 * bool(len(areas)),
        "diseased_share": float(areas.sum()) / mm_per_px**2 / max(cv2.countNonZero(regions), 1),
    }
