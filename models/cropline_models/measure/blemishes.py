"""Joins the spots of several views, so that each blemish counts once."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cropline_models.measure.pixels import Array
from cropline_models.measure.surface import Patch
from cropline_models.measure.view import Skin

# Fruit are not balls, and they slip, so two views place one spot this far apart.
SLACK_RAD = math.radians(10)
END_RAD, LARGEST_END_RAD = math.radians(20), math.radians(24)
SCAR_SLACK_RAD = 2 * END_RAD
# At a steeper slant, shade passes for a spot. A view that faces the place overrules it.
DOUBTFUL_RAD = math.radians(50)
# Matching takes the square of the spots' number in time, and a station's loop waits for it.
MAX_MATCHED_SPOTS = 120


def largest_spots(skins: list[Skin]) -> tuple[list[Skin], list[list[Patch]]]:
    """Return the views with the spots that are worth matching, and each view's other specks."""
    sizes_mm2 = sorted((spot.area_mm2 for skin in skins for spot in skin.spots), reverse=True)
    if len(sizes_mm2) <= MAX_MATCHED_SPOTS:
        return skins, []
    limit_mm2 = sizes_mm2[MAX_MATCHED_SPOTS]
    return (
        [replace(skin, spots=[s for s in skin.spots if s.area_mm2 > limit_mm2]) for skin in skins],
        [[s for s in skin.spots if s.area_mm2 <= limit_mm2] for skin in skins],
    )


class Layout:
    """The views of one item, turned into the item's own frame."""

    def __init__(self, skins: list[Skin], turns: list[Array]) -> None:
        self.skins, self.turns = skins, turns
        self.aims = np.array([turn @ skin.aim for skin, turn in zip(skins, turns, strict=True)])
        self.eyes = self.aims[:, :, 2]
        self.reach_rad = np.array([skin.reach_rad for skin in skins])
        self.spots = [spot for skin in skins for spot in skin.spots]
        self.views = np.array([n for n, skin in enumerate(skins) for _ in skin.spots], int)
        middles = [turns[n] @ spot.middle for n, spot in zip(self.views, self.spots, strict=True)]
        self.middles = np.array(middles).reshape(-1, 3)
        self.radii_rad = np.array([spot.radius_rad for spot in self.spots])
        self.off_rad = _angles(self.middles, self.eyes)
        self.gaps_rad = (
            _angles(self.middles, self.middles) - self.radii_rad[:, None] - self.radii_rad
        )
        self.matches = (self.gaps_rad < SLACK_RAD) & (self.views[:, None] != self.views)

    def agreement(self) -> float:
        """One up for each view that shows a spot where it should, and one down if it does not."""
        score = 0.0
        for view, reach_rad in enumerate(self.reach_rad):
            apart_rad = _angles(self.middles, self.middles[self.views == view]).min(
                1, initial=np.pi
            )
            fit = np.maximum(1 - apart_rad / (SLACK_RAD + self.radii_rad / 2), -1)
            due = self.off_rad[:, view] < reach_rad - SLACK_RAD / 2
            score += fit[(due | (fit > 0)) & (self.views != view)].sum()
        return score

    def own_mm2(self, view: int, patch: Patch) -> float:
        """The part of a patch that no other view faces more squarely."""
        facing = patch.points @ (self.eyes @ self.turns[view]).T
        return float(patch.areas_mm2 @ (facing.argmax(axis=1) == view))


class Blemishes(NamedTuple):
    areas_mm2: list[float]
    halo_mm2: float


def blemishes_of(layout: Layout, specks: list[list[Patch]]) -> Blemishes:
    if not (layout.spots or specks):
        return Blemishes([], 0.0)
    left = ~(_stem_ends(layout) | _at_scar(layout))
    if specks:  # A spot in one view can be a speck in the next, so each keeps to its own skin.
        areas_mm2 = _pieced_mm2(layout, np.flatnonzero(left))
        for view, patches in enumerate(specks):
            areas_mm2 += _own_specks_mm2(layout, view, patches)
    else:
        groups = _groups(layout.matches, left)
        areas_mm2 = [area for group in groups for area in _areas_mm2(layout, group)]
    halos = (layout.own_mm2(n, skin.halo) for n, skin in enumerate(layout.skins) if skin.halo)
    return Blemishes(areas_mm2, sum(halos) if areas_mm2 else 0.0)


def _own_specks_mm2(layout: Layout, view: int, specks: list[Patch]) -> list[float]:
    middles = np.array([speck.middle for speck in specks]).reshape(-1, 3) @ layout.turns[view].T
    own = (middles @ layout.eyes.T).argmax(axis=1) == view
    return [specks[n].area_mm2 for n in np.flatnonzero(own)]


def _stem_ends(layout: Layout) -> Array:
    """Flag small spots at a stem end that some view recognised, or at the calyx opposite it."""
    pairs = zip(layout.skins, layout.turns, strict=True)
    ends = np.array([turn @ end for skin, turn in pairs for end in skin.ends])
    if not len(ends):
        return np.zeros(len(layout.spots), bool)
    # A fruit has one axis, so the one that most signs agree on is taken.
    along = ends @ ends[np.abs(ends @ ends.T).sum(axis=0).argmax()]
    axis = (np.sign(along) * (np.abs(along) > math.cos(2 * END_RAD))) @ ends
    axis /= np.linalg.norm(axis)
    # The axis is rough, and a stand's holder can outvote the stem, so each sign counts too.
    off_rad = _angles(layout.middles, np.vstack([ends, axis, -axis])).min(axis=1)
    # The rest of a spot that goes over the rim may lie at the end.
    unseen_rad = layout.radii_rad * [not spot.whole for spot in layout.spots]
    at_end = off_rad < END_RAD + unseen_rad
    return np.asarray(at_end & (layout.radii_rad < LARGEST_END_RAD))


def _at_scar(layout: Layout) -> Array:
    """Flag the spots that are the stalk's scar. A second one elsewhere is a blemish.

    Nothing is excused opposite it, as blossom-end rot lies there.
    """
    scars = np.array(
        [spot is layout.skins[n].scar for n, spot in zip(layout.views, layout.spots, strict=True)],
        bool,
    )
    if not scars.any():
        return scars
    apart_rad = _angles(layout.middles[scars], layout.middles)
    # Views that show the scar may disagree on its place. Any other spot must lie right on it.
    same = (apart_rad < SCAR_SLACK_RAD) & scars
    same = same[same.sum(axis=1).argmax()]
    on_it = (
        layout.matches[same] & (layout.gaps_rad[same] < 0) & (layout.radii_rad < LARGEST_END_RAD)
    )
    return np.asarray(same | on_it.any(axis=0))


def _areas_mm2(layout: Layout, group: Array) -> list[float]:
    """The blemishes in a group of spots that lie together."""
    views, off_rad = layout.views[group], layout.off_rad[group]
    spots = [layout.spots[n] for n in group]
    own_rad = off_rad[np.arange(len(group)), views]
    if own_rad.min() > DOUBTFUL_RAD and off_rad.min(axis=1).max() < own_rad.min() - 2 * SLACK_RAD:
        return []
    # One view that sees it all is trusted alone, which no error in the angles can upset.
    best = views[np.argmin([off_rad[:, view].max() for view in views])]
    shown = [spot for spot, view in zip(spots, views, strict=True) if view == best]
    if (views == best).all() or (
        all(spot.whole for spot in shown) and off_rad[:, best].max() < layout.reach_rad[best]
    ):
        return [spot.area_mm2 for spot in shown]
    return _pieced_mm2(layout, group)


def _pieced_mm2(layout: Layout, group: Array) -> list[float]:
    """Each view gives the part that it faces best, and parts that overlap are joined."""
    owned = np.array([layout.own_mm2(layout.views[n], layout.spots[n]) for n in group])
    overlap = (layout.matches & (layout.gaps_rad < 0))[np.ix_(group, group)]
    return [float(owned[part].sum()) for part in _groups(overlap, owned > 0)]


def _groups(links: Array, among: Array) -> Iterator[Array]:
    left = among.copy()
    while left.any():
        group = np.zeros_like(left)
        fresh = np.arange(len(left)) == left.argmax()
        while fresh.any():
            group |= fresh
            fresh = links[fresh].any(axis=0) & left & ~group
        left &= ~group
        yield np.flatnonzero(group)


def _angles(these: Array, those: Array) -> Array:
    return np.asarray(np.arccos(np.clip(these @ those.T, -1, 1)))
