"""Turns a photo-eye's edges into stretches of belt. Bounce is judged by distance, not time."""

from dataclasses import dataclass

from cropline_edge.config.schema import EyeSection, ItemsSection


@dataclass(eq=False)
class Shadow:
    """A stretch of belt that blocked the beam, gaps too small to matter included."""

    head_mm: float
    tail_mm: float
    growing: bool = True
    parted: bool = False  # Light got through between two parts that could each be an item.


class PhotoEye:
    def __init__(self, eye: EyeSection, items: ItemsSection) -> None:
        self.pin = eye.pin
        self._position_mm = eye.position_mm
        self._items = items
        self._blocked = False
        self._shadows: list[Shadow] = []
        self._first_gap_mm: float | None = None

    def edge(self, blocked: bool, belt_mm: float) -> None:
        point_mm = belt_mm - self._position_mm
        shadow = self._extend(point_mm)
        self._blocked = blocked
        if not blocked:
            return
        if shadow is None:
            self._shadows.append(Shadow(point_mm, point_mm))
            self._first_gap_mm = None
        elif self._first_gap_mm is None and self._is_item(shadow.head_mm, shadow.tail_mm):
            self._first_gap_mm = point_mm

    def shadows(self, belt_mm: float) -> list[Shadow]:
        """Return the shadows that are long enough for an item, until each has stopped growing."""
        self._extend(belt_mm - self._position_mm)
        # The beam seldom crosses a fruit at its widest, so a part of the length is enough.
        shortest_mm = self._items.min_length_mm / 3
        found = [each for each in self._shadows if each.tail_mm - each.head_mm >= shortest_mm]
        self._shadows = [each for each in self._shadows if each.growing]
        return found

    def _extend(self, point_mm: float) -> Shadow | None:
        if not self._shadows or not (shadow := self._shadows[-1]).growing:
            return None
        if self._blocked:
            shadow.tail_mm = point_mm
            gap_mm = self._first_gap_mm
            shadow.parted = gap_mm is not None and self._is_item(gap_mm, point_mm)
        shadow.growing = point_mm - shadow.tail_mm < self._items.min_gap_mm
        return shadow if shadow.growing else None

    def _is_item(self, head_mm: float, tail_mm: float) -> bool:
        return tail_mm - head_mm >= 0.8 * self._items.min_length_mm
