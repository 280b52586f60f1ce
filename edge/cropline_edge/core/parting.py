"""When touching fruit become separate items, and what each of them owns of a sighting."""

from functools import reduce
from itertools import pairwise
from statistics import median

from cropline_edge.config.conveyor import ItemsSection
from cropline_edge.core.track import Sighting, Track

# One frame's neck may be a glint that lay against the fruit.
SIGHTINGS_TO_PART = 2
# Against the shortest item: the least that a neck leaves on either side, so that a stalk or a lobe
# never counts as a fruit, and how far two measures of one neck may differ.
MIN_PART, NECK_TOLERANCE = 0.88, 1 / 6


def agreed_neck_mm(track: Track, sighting: Sighting, items: ItemsSection) -> float | None:
    """Note the necks in a sighting, and return the first that is sure enough to part the track."""
    near_mm, least_mm = NECK_TOLERANCE * items.min_length_mm, MIN_PART * items.min_length_mm
    necks_mm = [(ahead.tail_mm + behind.head_mm) / 2 for ahead, behind in pairwise(sighting.parts)]
    track.necks_mm += necks_mm
    glints_mm = track.shadow.glints_mm if track.shadow else []
    for seen_mm in necks_mm:
        votes_mm = [mm for mm in track.necks_mm if abs(mm - seen_mm) <= near_mm]
        # The photo-eye measures more exactly. Its glint alone parts nothing: a stem can cause one.
        neck_mm = median([mm for mm in glints_mm if abs(mm - seen_mm) <= near_mm] or votes_mm)
        fits = track.head_mm + least_mm <= neck_mm <= track.tail_mm - least_mm
        if fits and len(votes_mm) >= SIGHTINGS_TO_PART:
            return neck_mm
    return None


def share_of(sighting: Sighting, track: Track, hits: list[Track], items: ItemsSection) -> Sighting:
    """Cut a parted fruit out of a sighting that covers `hits`.

    An end that this frame doesn't show is marked as cut, so it gives neither a view nor a measure.
    """
    if not track.parted:
        return sighting
    front_mm, back_mm = track.between_mm
    front_mm = max([front_mm, *(t.tail_mm for t in hits if t.middle_mm < track.middle_mm)])
    back_mm = min([back_mm, *(t.head_mm for t in hits if t.middle_mm > track.middle_mm)])
    slack_mm = 1.5 * NECK_TOLERANCE * items.min_length_mm
    own = [
        part._replace(parts=(part,))
        for part in sighting.parts
        if part.tail_mm > front_mm + slack_mm and part.head_mm < back_mm - slack_mm
    ]
    share = reduce(Sighting.joined, own) if own else sighting
    share = share._replace(waisted=share.waisted or len(own) > 1)
    # At the picture's edge, a sliver of the neighbour is too small to be a part of its own.
    if share.head_mm < front_mm + (slack_mm if share.head_cut else -slack_mm):
        share = share._replace(head_mm=max(share.head_mm, front_mm), head_cut=True, waisted=False)
    if share.tail_mm > back_mm - (slack_mm if share.tail_cut else -slack_mm):
        share = share._replace(tail_mm=min(share.tail_mm, back_mm), tail_cut=True, waisted=False)
    return share
