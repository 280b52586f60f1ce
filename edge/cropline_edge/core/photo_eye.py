"""Turns a photo-eye's edges into stretches of belt. Bounce is judged by distance, not time."""

from dataclasses import dataclass, field

from cropline_edge.config.conveyor import EyeSection, ItemsSection

# A beam blocked for this many of the longest items is dirty, or the belt has jammed.
JAM_LENGTHS = 5


@dataclass(eq=False)
class Shadow:
    """A stretch of belt that blocked the beam, gaps too small to matter included."""

    head_mm: float
    tail_mm: float
    growing: bool = True
    glints_mm: list[float] = field(default_factory=list)  # Where light got through.


class PhotoEye:
    def __init__(self, eye: EyeSection, items: ItemsSection) -> None:
        self.pin = eye.pin
        self._position_mm = eye.position_mm
        self._items = items
        self.stuck = False
        self._blocked = False
        self._furthest_mm = 0.0
        self._shadows: list[Shadow] = []

    def edge(self, blocked: bool, belt_mm: float) -> None:
        point_mm = self._furthest_point_mm(belt_mm)
        shadow = self._extend(point_mm)
        self._blocked, self.stuck = blocked, self.stuck and blocked
        if not blocked:
            return
        if shadow is None:
            self._shadows.append(Shadow(point_mm, point_mm))
        elif shadow.tail_mm > max(shadow.glints_mm, default=shadow.head_mm):
            shadow.glints_mm.append((shadow.tail_mm + point_mm) / 2)

    def shadows(self, belt_mm: float) -> list[Shadow]:
        """Return the shadows that are long enough for an item, until each has stopped growing."""
        self._extend(self._furthest_point_mm(belt_mm))
        # The beam seldom crosses a fruit at its widest, so a part of the length is enough.
        shortest_mm = self._items.min_length_mm / 3
        found = [each for each in self._shadows if each.tail_mm - each.head_mm >= shortest_mm]
        self._shadows = [each for each in self._shadows if each.growing]
        return found

    def _furthest_point_mm(self, belt_mm: float) -> float:
        # What a belt rolls back through the beam, and then forwards again, has been counted.
        self._furthest_mm = max(self._furthest_mm, belt_mm)
        return self._furthest_mm - self._position_mm

    def _extend(self, point_mm: float) -> Shadow | None:
        if not self._shadows or not (shadow := self._shadows[-1]).growing:
            return None
        if self._blocked:
            shadow.tail_mm = point_mm
            self.stuck = point_mm - shadow.head_mm > JAM_LENGTHS * self._items.max_length_mm
        # Ending a stuck shadow leaves the fruit that follow to the cameras.
        shadow.growing = point_mm - shadow.tail_mm < self._items.min_gap_mm and not self.stuck
        return shadow if shadow.growing else None
