"""Combines an item's views into one set of figures."""

import math
from collections.abc import Sequence
from statistics import fmean, median

import numpy as np

from cropline_models.measure.blemishes import Layout, blemishes_of, largest_spots
from cropline_models.measure.colour import mean_colour
from cropline_models.measure.names import rounded
from cropline_models.measure.pixels import Array
from cropline_models.measure.pose import Y, turned
from cropline_models.measure.view import Measured, Skin

SPOT_FIGURES = (
    "spot_count",
    "spot_area_mm2",
    "largest_spot_mm2",
    "halo_area_mm2",
    "diseased_share",
)
MAX_WIDTH_ERROR = 0.15
DEPTH_GUESS_WEIGHT = 0.05
FIRST_AXIS_LEAD = 0.03  # It wins unless the views speak against it.


def _even_directions(count: int) -> Array:
    up = (np.arange(count) + 0.5) / count * 2 - 1
    around, out = np.arange(count) * math.pi * (3 - math.sqrt(5)), np.sqrt(1 - up * up)
    return np.column_stack([out * np.cos(around), out * np.sin(around), up])


EVERYWHERE = _even_directions(1000)


def combine(views: Sequence[Measured], axes: Sequence[Array] = (Y,)) -> dict[str, float]:
    """Between views the item turned about one of `axes`, one way or the other.

    The way is taken that makes the views agree best, so no setting can have it wrong.
    """
    figures = _typical([view.figures for view in views])
    skins = [view.skin for view in views if view.skin]
    if not skins:
        worst = max(views, key=lambda view: view.figures["spot_area_mm2"]).figures
        return rounded(figures | {name: worst[name] for name in SPOT_FIGURES})
    skins, specks = largest_spots(skins)
    radius_mm = figures["diameter_mm"] / 2
    angles_deg = [s.pose.turn_deg + math.degrees(s.pose.rolled_mm / radius_mm) for s in skins]
    ways = [way * axis for axis in axes for way in (1, -1)] if len(set(angles_deg)) > 1 else [Y]
    layouts = [Layout(skins, [turned(way, -angle) for angle in angles_deg]) for way in ways]
    layout = layouts[0]
    if len(layouts) > 1:
        scores = [_plausibility(each) - FIRST_AXIS_LEAD * (n > 1) for n, each in enumerate(layouts)]
        layout = layouts[scores.index(max(scores))]
    volume_mm3 = _ellipsoid(skins, layout.aims)[0]
    seen = float((np.cos(layout.reach_rad) < EVERYWHERE @ layout.eyes.T).any(axis=1).mean())
    surface_mm2 = (36 * math.pi * volume_mm3**2) ** (1 / 3)
    areas_mm2, halo_mm2 = blemishes_of(layout, specks)
    return rounded(
        figures
        | {
            "volume_ml": volume_mm3 / 1000,
            "spot_count": len(areas_mm2),
            "spot_area_mm2": sum(areas_mm2),
            "largest_spot_mm2": max(areas_mm2, default=0),
            "halo_area_mm2": halo_mm2,
            "diseased_share": min(sum(areas_mm2) / (seen * surface_mm2), 1),
            "surface_seen": seen,
        }
    )


def _typical(views: list[dict[str, float]]) -> dict[str, float]:
    """Medians, so that one bad outline changes little. Colour is the mean of all sides."""
    figures = {name: median(view[name] for view in views) for name in views[0]}
    # A lemon seen from its end looks short.
    limit_mm = (1 + MAX_WIDTH_ERROR) * figures["width_mm"]
    sound = [view for view in views if view["width_mm"] <= limit_mm]
    figures |= {
        name: max(view[name] for view in sound) for name in ("length_mm", "max_diameter_mm")
    }
    red, green, blue, red_share, green_share = (
        fmean(view[name] for view in views)
        for name in ("mean_red", "mean_green", "mean_blue", "red_share", "green_share")
    )
    shares = {"red_share": red_share, "green_share": green_share}
    return figures | mean_colour(red, green, blue) | shares


def _plausibility(layout: Layout) -> float:
    return layout.agreement() - _ellipsoid(layout.skins, layout.aims)[1]


def _ellipsoid(skins: list[Skin], aims: Array) -> tuple[float, float]:
    """Return the volume of the ellipsoid with these outlines, and how badly it fits them.

    Where no view shows its depth, that is taken to be its width.
    """
    outlines = np.array([skin.outline_mm2 for skin in skins])
    halves_mm2 = np.linalg.eigvalsh(outlines)
    # In a camera's frame the ellipsoid's matrix has the outline's as its upper left corner.
    terms = np.einsum("vai,vbj->vijab", aims, aims).reshape(-1, 3, 3, 9)
    rows = np.concatenate([terms[:, :2, :2].reshape(-1, 9), DEPTH_GUESS_WEIGHT * terms[:, 2, 2]])
    known = np.concatenate([outlines.ravel(), DEPTH_GUESS_WEIGHT * halves_mm2[:, 0]])
    # The pull towards a ball keeps views from nearly one direction from magnifying noise.
    ball = halves_mm2[:, 0].mean() * np.eye(3).ravel()
    fit = ball + np.linalg.solve(rows.T @ rows + 1e-4 * np.eye(9), rows.T @ (known - rows @ ball))
    axes_mm2 = np.linalg.eigvalsh(fit.reshape(3, 3)).clip(
        0.8 * halves_mm2.min(), 1.3 * halves_mm2.max()
    )
    misfit = float(np.abs(rows @ fit - known).mean() / halves_mm2.mean())
    return 4 / 3 * math.pi * math.sqrt(axes_mm2.prod()), misfit
