"""One thing on the belt, as far as the photo-eye and the cameras have seen it."""

import math
from collections import deque
from collections.abc import Iterable
from statistics import median, median_low
from typing import NamedTuple

from cropline_edge.config.conveyor import ItemsSection
from cropline_edge.core.photo_eye import Shadow

# Measurements are this much off, and a fruit of the longest size is still one fruit.
LENGTH_TOLERANCE = 1.08
MIN_OVERLAP = 0.3
FRUIT_SHARE = 0.8  # Of the shortest item: anything as long may be a fruit.


class Sighting(NamedTuple):
    """Something in one frame. A cut end lies beyond the picture."""

    head_mm: float
    tail_mm: float
    head_cut: bool = False
    tail_cut: bool = False
    waisted: bool = False
    parts: tuple["Sighting", ...] = ()  # Its fruit, head first, if the camera can tell them.

    @property
    def whole(self) -> bool:
        return not (self.head_cut or self.tail_cut)

    @property
    def length_mm(self) -> float:
        return self.tail_mm - self.head_mm

    @property
    def middle_mm(self) -> float:
        return (self.head_mm + self.tail_mm) / 2

    def looks_double(self, items: ItemsSection) -> bool:
        return self.waisted or self.length_mm > items.max_length_mm * LENGTH_TOLERANCE

    def joined(self, behind: "Sighting") -> "Sighting":
        waisted = self.waisted or behind.waisted
        parts = self.parts + behind.parts if self.parts and behind.parts else ()
        return Sighting(
            self.head_mm, behind.tail_mm, self.head_cut, behind.tail_cut, waisted, parts
        )


class Track:
    def __init__(self, first: Sighting, belt_mm: float, items: ItemsSection) -> None:
        self.head_mm, self.tail_mm = first.head_mm, first.tail_mm
        self.growing = True
        self.shadow: Shadow | None = None
        # A track becomes an item once it is seen to move with the belt, or blocks the photo-eye.
        self.confirmed = False
        self.anchor, self.anchor_belt_mm = first, belt_mm
        self.agreeing_sightings, self.seen_at_belt_mm = 1, belt_mm
        # For a fruit that was parted from others: where it touches them.
        self.between_mm = (-math.inf, math.inf)
        self.necks_mm: deque[float] = deque(maxlen=12)  # Where cameras have lately seen two fruit.
        self.viewed = False
        self.unseen = False  # A stretch of belt that nothing watched.
        self.fruit_sized = False  # In some sighting. A glint or a drip is smaller.
        self._items, self._longest_mm = items, items.max_length_mm * LENGTH_TOLERANCE
        self._least_fruit_mm = FRUIT_SHARE * items.min_length_mm
        # The last three of each, so that one bad frame changes nothing.
        self._heads_mm: deque[float] = deque(maxlen=3)
        self._tails: deque[tuple[float, bool]] = deque(maxlen=3)
        self._slides_mm: deque[float] = deque(maxlen=3)
        self._double_votes: deque[bool] = deque(maxlen=3)

    @property
    def middle_mm(self) -> float:
        return (self.head_mm + self.tail_mm) / 2

    @property
    def length_mm(self) -> float:
        return self.tail_mm - self.head_mm

    @property
    def parted(self) -> bool:
        return self.between_mm != (-math.inf, math.inf)

    @property
    def double(self) -> bool:
        if self.shadow and self.tail_mm - self.head_mm > self._longest_mm:
            return True
        if self.shadow and self.shadow.glints_mm:
            head_mm, tail_mm = self._share_of(self.shadow)
            for glint_mm in self.shadow.glints_mm:
                if head_mm + self._least_fruit_mm <= glint_mm <= tail_mm - self._least_fruit_mm:
                    return True
        return 2 * sum(self._double_votes) > len(self._double_votes)

    @property
    def several(self) -> bool:
        """It may be more than one fruit."""
        return self.unseen or self.double

    def overlaps(self, other: Sighting | Shadow) -> bool:
        if other.head_mm >= self.tail_mm or other.tail_mm <= self.head_mm:
            return False
        shared_mm = min(self.tail_mm, other.tail_mm) - max(self.head_mm, other.head_mm)
        shorter_mm = min(self.tail_mm - self.head_mm, other.tail_mm - other.head_mm)
        return shared_mm > MIN_OVERLAP * shorter_mm

    def follow(self, shadow: Shadow) -> None:
        self.shadow, self.confirmed = shadow, True
        self.head_mm, self.tail_mm = self._share_of(shadow)
        self.growing = shadow.growing and self.tail_mm == shadow.tail_mm

    def _share_of(self, shadow: Shadow) -> tuple[float, float]:
        return max(shadow.head_mm, self.between_mm[0]), min(shadow.tail_mm, self.between_mm[1])

    def part_at(self, neck_mm: float) -> "Track":
        """Keep the fruit ahead of the neck, and return a track for what lies behind it."""
        behind = Track(Sighting(neck_mm, self.tail_mm), self.seen_at_belt_mm, self._items)
        behind.confirmed, behind.growing, behind.shadow = True, self.growing, self.shadow
        behind.between_mm = neck_mm, self.between_mm[1]
        behind.necks_mm += self.necks_mm
        self.between_mm = self.between_mm[0], neck_mm
        self.tail_mm, self.growing = neck_mm, False
        self._tails.clear()
        self._double_votes.clear()
        return behind

    def slide(self, by_mm: float) -> None:
        """Take a measure of how far the item lies behind its shadow."""
        self._slides_mm.append(by_mm)
        slide_mm = sorted(self._slides_mm, key=abs)[(len(self._slides_mm) - 1) // 2]
        if self.shadow and not self.double:
            slide_mm *= abs(slide_mm) > self._items.min_length_mm / 12
            self.head_mm, self.tail_mm = (
                self.shadow.head_mm + slide_mm,
                self.shadow.tail_mm + slide_mm,
            )

    def see(self, sighting: Sighting, others: Iterable["Track"] = ()) -> None:
        self.fruit_sized |= sighting.length_mm >= self._least_fruit_mm
        looks_double = sighting.looks_double(self._items)
        if looks_double or sighting.whole:
            self._double_votes.append(looks_double)
        if self.shadow:
            # The photo-eye measures more exactly, but a small toucher can slip under its beam.
            if looks_double and self.double and not self.growing:
                self._spread_over(sighting, [each for each in others if each.confirmed])
            return
        if not (self.growing or self._measures_anew(sighting)):
            return
        # Of a row longer than the picture, a frame that lacks the first fruit must not drop it.
        beheaded = self.confirmed and sighting.head_mm - self.head_mm > self._least_fruit_mm
        if not (sighting.head_cut or beheaded):
            self._heads_mm.append(sighting.head_mm)
            self.head_mm = median(self._heads_mm)
        elif self.head_mm - sighting.head_mm > self._least_fruit_mm and not any(
            each is not self and each.head_mm < self.head_mm and each.tail_mm > sighting.head_mm
            for each in others
        ):
            # A first fruit that earlier frames lacked is leaving, so there may be no second look.
            self._heads_mm += [sighting.head_mm] * 2
            self.head_mm = sighting.head_mm
        if self.growing and sighting.tail_cut:
            self._tails.clear()
            self.tail_mm = max(self.tail_mm, sighting.tail_mm)
        else:
            # Nor must a frame that lacks the last fruit: it takes two to pull a cut end back.
            docked = self.tail_mm - sighting.tail_mm > self._items.min_length_mm / 3
            if docked and self.confirmed and not self._tails:
                self._tails += [(self.tail_mm, self.growing)] * 2
            self._tails.append((sighting.tail_mm, sighting.tail_cut))
            self.tail_mm, self.growing = median_low(self._tails)

    def _spread_over(self, sighting: Sighting, items: list["Track"]) -> None:
        """It stops at its neighbours, or a glint between them would turn its jet on one."""
        ahead_mm = [each.tail_mm for each in items if each.middle_mm < self.middle_mm]
        behind_mm = [each.head_mm for each in items if each.middle_mm > self.middle_mm]
        self.head_mm = min(self.head_mm, max([sighting.head_mm, *ahead_mm]))
        self.tail_mm = max(self.tail_mm, min([sighting.tail_mm, *behind_mm]))

    def _measures_anew(self, sighting: Sighting) -> bool:
        """Tell whether a sighting may change an item whose two ends are already known."""
        longer_mm = sighting.length_mm - self.length_mm
        if not sighting.whole:
            # A glint may have stood in for a row's last fruit, so frames that show its end vote.
            votes = self.double and not sighting.tail_cut
            more_mm = -self._items.min_gap_mm if votes else self._least_fruit_mm
            return sighting.tail_mm - self.tail_mm > more_mm or longer_mm > self._items.min_gap_mm
        # A much shorter one is a part of the item, or one of two that were taken for one.
        return longer_mm > -self._items.min_length_mm / 2 or not self.confirmed
