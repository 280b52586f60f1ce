"""Gives each item in a lane one identity, whichever sensors see it and however often."""

from cropline_edge.config.conveyor import ItemsSection
from cropline_edge.core.parting import agreed_neck_mm, share_of
from cropline_edge.core.photo_eye import Shadow
from cropline_edge.core.track import Sighting, Track

# Two glints can fall on the same spot of belt by chance; three hardly do. What has a fruit's size
# needs one fewer and is waited for twice as long, since a fruit that is missed is never ejected.
SIGHTINGS_TO_CONFIRM = 3


class Tracker:
    def __init__(self, items: ItemsSection, frame_mm: float, part_by_mm: float) -> None:
        """`frame_mm` is how far the belt runs between two frames.

        Fruit whose head has passed the position `part_by_mm` stay together: their jet may be on.
        """
        self._part_by_mm = part_by_mm
        self._patience_mm = max(items.min_length_mm / 2, 2.5 * frame_mm)
        self.tracks: list[Track] = []
        self._items = items

    def shadowed(self, shadow: Shadow, belt_mm: float) -> list[Track]:
        """Return the one item that casts a shadow, or the several that it was parted into."""
        hits = [
            track
            for track in self.tracks
            if track.shadow is shadow or (track.shadow is None and track.overlaps(shadow))
        ] or [self._add(Sighting(shadow.head_mm, shadow.tail_mm), belt_mm)]
        hits = [track for track in hits if track.parted] or hits[:1]
        for track in hits:
            track.follow(shadow)
        return hits

    def sighted(
        self, sightings: list[Sighting], belt_mm: float
    ) -> tuple[dict[Track, Sighting], bool]:
        """Take one frame's sightings, head first.

        Return what belongs to each item, and whether something failed to move with the belt.
        """
        self.tracks = [
            track
            for track in self.tracks
            if track.confirmed
            or belt_mm - track.seen_at_belt_mm <= self._patience_mm * (1 + track.fruit_sized)
        ]
        own: dict[Track, Sighting] = {}
        shared: dict[Track, Sighting] = {}
        stray = False
        for sighting in sightings:
            hits = self._hits(sighting)
            for track in hits:
                if row := self._with_fruit_behind(sighting, track, hits):
                    own[track] = row
                elif len(hits) > 1 and not track.parted:
                    shared[track] = _part_of(sighting, track)
                else:
                    share = share_of(sighting, track, hits, self._items)
                    own[track] = own[track].joined(share) if track in own else share
            # What is leaving is not new.
            if not hits and (sighting.tail_cut or not sighting.head_cut):
                self._add(sighting, belt_mm).see(sighting)
                stray = True
        for track, sighting in list(own.items()):
            track.see(sighting, self.tracks)
            if not track.confirmed:
                stray |= self._test_motion(track, sighting, belt_mm)
            elif not track.viewed and belt_mm - track.head_mm <= self._part_by_mm:
                own |= self._part(track, sighting)
        return {t: sighting for t, sighting in (shared | own).items() if t.confirmed}, stray

    def _with_fruit_behind(
        self, sighting: Sighting, track: Track, hits: list[Track]
    ) -> Sighting | None:
        """In a row, a fruit that earlier frames missed between two items joins the one ahead."""
        next_mm = min((t.head_mm for t in hits if t.head_mm > track.head_mm), default=track.tail_mm)
        if track.shadow or next_mm - track.tail_mm < self._items.min_length_mm:
            return None
        return _part_of(sighting, track)._replace(tail_mm=next_mm, tail_cut=False, waisted=True)

    def _part(self, track: Track, sighting: Sighting) -> dict[Track, Sighting]:
        if (neck_mm := agreed_neck_mm(track, sighting, self._items)) is None:
            return {}
        self.tracks.append(track.part_at(neck_mm))
        pair = [track, self.tracks[-1]]
        shares = {each: share_of(sighting, each, pair, self._items) for each in pair}
        for each, share in shares.items():
            each.see(share)
        return shares

    def _hits(self, sighting: Sighting) -> list[Track]:
        """Return the items that a sighting covers or, failing those, one unconfirmed track."""
        hits = [track for track in self.tracks if track.overlaps(sighting)]
        kept = [track for track in hits if track.confirmed] or hits[-1:]
        if len(kept) < len(hits):
            self.tracks = [track for track in self.tracks if track in kept or track not in hits]
        return kept

    def _add(self, sighting: Sighting, belt_mm: float) -> Track:
        self.tracks.append(Track(sighting, belt_mm, self._items))
        return self.tracks[-1]

    def _test_motion(self, track: Track, now: Sighting, belt_mm: float) -> bool:
        """Confirm a track whose end has kept its place on the belt. Return True if none has."""
        then, travel_mm = track.anchor, abs(belt_mm - track.anchor_belt_mm)
        track.seen_at_belt_mm = belt_mm
        enough_mm = self._items.min_length_mm / 4
        slips_mm = [
            *([] if then.head_cut or now.head_cut else [abs(now.head_mm - then.head_mm)]),
            *([] if then.tail_cut or now.tail_cut else [abs(now.tail_mm - then.tail_mm)]),
        ]
        # A mark on the lens slips by the whole travel; a wrong scale or speed by a part of it.
        if slips_mm and min(slips_mm) <= max(travel_mm, enough_mm) / 2:
            track.agreeing_sightings += 1
            seen_enough = track.agreeing_sightings >= SIGHTINGS_TO_CONFIRM - track.fruit_sized
            track.confirmed = seen_enough and travel_mm >= enough_mm
            return False
        track.anchor, track.anchor_belt_mm, track.agreeing_sightings = now, belt_mm, 1
        return bool(slips_mm) or travel_mm > 0


def _part_of(sighting: Sighting, track: Track) -> Sighting:
    """Cut out one item's share of a sighting in which several known items run together."""
    return Sighting(
        max(sighting.head_mm, track.head_mm),
        min(sighting.tail_mm, track.tail_mm),
        sighting.head_cut and track.head_mm <= sighting.head_mm,
        sighting.tail_cut and track.tail_mm >= sighting.tail_mm,
    )
