"""Finds the stretches of a lane that no camera watched. Without a photo-eye, they may hold fruit.

Such a stretch becomes an uninspected item, so it is diverted and recorded like one.
"""

from collections.abc import Iterable
from itertools import chain

from cropline_edge.config.conveyor import BeltCamera, ItemsSection
from cropline_edge.core.spans import Span, without
from cropline_edge.core.track import Sighting, Track

# A camera may stay dead for hours, and its record must not wait for that.
LONGEST_STRETCH_MM = 10_000
OUTAGE_FRAMES = 5


class Unseen:
    """Its spans are the places at which a fruit's middle could lie."""

    def __init__(self, items: ItemsSection, deadline_mm: float, frame_mm: float) -> None:
        """What has not been watched when it comes to the position `deadline_mm` is unseen."""
        self._items, self._deadline_mm = items, deadline_mm
        self._outage_mm = items.min_length_mm / 2 + OUTAGE_FRAMES * frame_mm
        self._latest: dict[str, tuple[float, list[Span]]] = {}  # By camera, with its reading.
        self._watched: list[Span] = []
        self._swept_mm: float | None = None  # What lay on the belt at the start is not sorted.
        self._stretch: Track | None = None

    def on_look(
        self, camera: BeltCamera, belt_mm: float, sightings: list[Sighting], tracks: list[Track]
    ) -> None:
        """A look settles what it shows, but not what is leaving or belongs to no item."""
        exit_mm = belt_mm - camera.position_mm - camera.field_mm / 2
        shown = exit_mm + self._items.max_length_mm / 2, exit_mm + camera.field_mm
        taken = self._taken_by(track for track in tracks if track.confirmed)
        settled = without(shown, chain(*(without(each[:2], taken) for each in sightings)))
        # One frame can miss a fruit, so the looks on either side of an outage count for nothing.
        before_mm, before = self._latest.get(camera.name, (belt_mm, []))
        steady = belt_mm - before_mm <= self._outage_mm
        self._watched += before * steady
        self._latest[camera.name] = belt_mm, settled * steady
        self._swept_mm = shown[1] if self._swept_mm is None else self._swept_mm

    def distrust(self) -> None:
        """Fruit are found only if they move as the belt seems to, and these don't."""
        self._watched.clear()
        self._latest.clear()

    def sweep(self, belt_mm: float, tracks: list[Track]) -> list[Track]:
        """Return the stretches that have begun, grown or ended."""
        from_mm, to_mm = self._swept_mm, belt_mm - self._deadline_mm
        if from_mm is None or to_mm <= from_mm:
            return []
        self._swept_mm, half_mm = to_mm, self._items.min_length_mm / 2
        self._watched = [span for span in self._watched if span[1] > from_mm]
        taken = self._taken_by(t for t in tracks if t.confirmed and not t.growing)
        fresh = [spans for mm, spans in self._latest.values() if belt_mm - mm <= self._outage_mm]
        blind = without((from_mm, to_mm), chain(self._watched, taken, *fresh))
        stretches = [self._stretch] if self._stretch else []
        for start_mm, end_mm in blind:
            if not (self._stretch and start_mm == from_mm):
                stretches.append(Track(Sighting(start_mm - half_mm, end_mm), belt_mm, self._items))
            stretches[-1].tail_mm, stretches[-1].unseen = end_mm + half_mm, True
        goes_on = blind and blind[-1][1] == to_mm and stretches[-1].length_mm < LONGEST_STRETCH_MM
        self._stretch = stretches[-1] if goes_on else None
        for stretch in stretches:
            stretch.growing = stretch is self._stretch
        return stretches

    def _taken_by(self, tracks: Iterable[Track]) -> list[Span]:
        half_mm = self._items.min_length_mm / 2
        return [(track.head_mm - half_mm, track.tail_mm + half_mm) for track in tracks]
