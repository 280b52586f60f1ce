"""Gives each plant one identity, however many frames and cameras show it."""

from collections.abc import Callable, Iterator, Sequence

from cropline_edge.config.schema import END
from cropline_edge.config.sprayer import SprayerConfig
from cropline_edge.core.item import Item, Rule, View
from cropline_edge.core.sprayer.path import Pose
from cropline_hardware.motion.messages import Outcome
from cropline_models.fusion import Decision
from cropline_models.plant_box import PlantBox

# One frame alone may show a glint or a blown leaf.
SIGHTINGS_TO_CONFIRM = 2
MIN_OVERLAP = 0.4
# A much shorter sighting is some of its leaves, not the plant.
MIN_KEPT_SHARE = 0.7


class Plant(Item):
    def __init__(self, rule: Rule, camera: str, views: int, now_ns: int) -> None:
        super().__init__(0, rule, {camera: views}, now_ns)
        self.place = 0j
        self.half_length_mm = self.half_width_mm = 0.0
        self.sightings = 0
        self.seen_whole = self.planned = self.late = self.spared = False
        self.routes: set[int] = set()
        self.outcomes: list[Outcome] = []

    @property
    def confirmed(self) -> bool:
        return self.sightings >= SIGHTINGS_TO_CONFIRM

    def next_view(self) -> View | None:
        return next((view for view in self.views.values() if view.problem == "no-frame"), None)

    def to_measure(self) -> View | None:
        return next(
            (v for v in self.views.values() if not v.measuring and v.measured is None), None
        )


def outlet_for(config: SprayerConfig, decision: Decision) -> str:
    """The bank that sprays such a plant, or the end for one that is left alone."""
    return (decision.verdict == "reject" and config.bank_for(decision.label)) or END


def match(
    plants: list[Plant],
    boxes: Sequence[PlantBox],
    pose: Pose,
    slack_mm: float,
    new: Callable[[], Plant],
) -> Iterator[tuple[Plant, int]]:
    """Yield the plant for each box of one frame, by the box's index, and add the new ones."""
    known = [(pose.to_local(plant.place), plant) for plant in plants]
    taken: set[Plant] = set()
    # Largest first, or the sliver of a tile that is coming into view would claim its neighbour.
    for index, box in sorted(
        enumerate(boxes), key=lambda each: -each[1].half_length_mm * each[1].half_width_mm
    ):
        near = [
            (_overlap(box, local, plant, slack_mm), n)
            for n, (local, plant) in enumerate(known)
            if abs(local.imag - box.y_mm) < box.half_width_mm + plant.half_width_mm + slack_mm
            and (plant not in taken or not box.whole)
        ]
        share, best = max(near, default=(0.0, 0))
        if share < MIN_OVERLAP:
            plants.append(plant := new())
            _move(plant, box, None, pose)
        else:
            local, plant = known[best]
            if plant in taken:
                continue  # The edge of the picture has parted its leaves.
            _move(plant, box, local, pose)
        taken.add(plant)
        yield plant, index


def _overlap(box: PlantBox, local: complex, plant: Plant, slack_mm: float) -> float:
    """Return the share of the smaller that they have in common. Distance breaks a tie."""
    share, offset = 1.0, local - complex(box.x_mm, box.y_mm)
    for distance_mm, ours_mm, theirs_mm in (
        (offset.real, box.half_length_mm, plant.half_length_mm),
        (offset.imag, box.half_width_mm, plant.half_width_mm),
    ):
        common_mm = ours_mm + theirs_mm + slack_mm - abs(distance_mm)
        share *= min(max(common_mm, 0) / (2 * min(ours_mm, theirs_mm) + slack_mm), 1)
    return share - abs(offset) * 1e-4


def _move(plant: Plant, box: PlantBox, local: complex | None, pose: Pose) -> None:
    """The latest sighting is nearest the nozzles, so it has the least error left to gather."""
    plant.sightings += 1
    along, across = (box.x_mm, box.half_length_mm), (box.y_mm, box.half_width_mm)
    shrunk = box.half_length_mm < MIN_KEPT_SHARE * plant.half_length_mm
    if local is not None and (box.at_side or not box.whole or shrunk):
        if plant.seen_whole:
            return
        along = _union(along, (local.real, plant.half_length_mm))
        across = _union(across, (local.imag, plant.half_width_mm))
    plant.place = pose.to_world(complex(along[0], across[0]))
    plant.half_length_mm, plant.half_width_mm = along[1], across[1]
    plant.seen_whole = box.whole and not box.at_side


def _union(*ranges: tuple[float, float]) -> tuple[float, float]:
    """Each is a middle and half a length."""
    ends = [middle + side * half for middle, half in ranges for side in (-1, 1)]
    return (min(ends) + max(ends)) / 2, (max(ends) - min(ends)) / 2
