"""A simulated conveyor without pixels, for runs that would take hours with them.

The plant says where its fruit lie in each frame, with a camera's errors, and what they score. The
locator and the model are left out. The camera keepers, core, motion logic, journal and judge are
the real ones.
"""

from bisect import bisect_left
from collections import deque
from random import Random

import numpy as np

from cropline_edge.core.geometry import look_every_mm
from cropline_edge.core.track import Sighting
from cropline_edge.sim.camera import SimulatedView
from cropline_edge.sim.conveyor.view import FLICKER_SHARE
from cropline_edge.sim.faults import Fault
from cropline_edge.station import conveyor_line
from cropline_edge.station.any_green import AnyGreen
from cropline_edge.station.classifier import Job
from cropline_hardware.units import SECOND
from cropline_models.fusion import Prediction

EDGE_ERROR_MM = 1.6  # One cell of the locator's thumbnail.
GOOD, ROT = Prediction("good", 0.0, "rot"), Prediction("rot", 1.0, "rot")
PICTURES = {True: np.full((4, 4, 3), 200, np.uint8), False: np.full((4, 4, 3), 50, np.uint8)}
FRAMES = [np.full((8, 8, 3), 100 + n, np.uint8) for n in range(3)]


class KnownModel(AnyGreen):
    def classify(self, bgr):
        return GOOD if bgr is PICTURES[True] else ROT


class BlankView(SimulatedView):
    """Frames that only show whether the camera works."""

    def __init__(self, camera, faults):
        super().__init__(camera, faults)
        self._size_px = 8, 8

    def backdrop(self, frame_number=0):
        return FRAMES[frame_number % len(FRAMES)]

    def _render(self, bgr, at_s):
        return bgr


class KnownPost:
    def __init__(self, plant, camera, core, keeper):
        self._plant, self._camera, self._core, self._keeper = plant, camera, core, keeper
        self._items = plant.config.items
        self._looked_at_mm = dict.fromkeys(plant.config.lanes_seen_by(camera), -1e9)
        self._middles_mm = {n: [f.middle_mm for f in plant.lanes[n]] for n in self._looked_at_mm}
        self._flicker = FLICKER_SHARE * (Fault.FLICKER in plant.faults)
        self._random = Random(f"{plant.seed} {camera.name}").random
        self._unplaced = deque()

    def step(self, now_ns, history):
        camera, core = self._camera, self._core
        self._unplaced += self._keeper.frames(now_ns)
        while self._unplaced and history.reaches(self._unplaced[0].exposed_at_ns):
            at_ns = self._unplaced.popleft().exposed_at_ns
            if (belt_mm := history.belt_mm(at_ns)) is None:
                continue
            for lane, looked_at_mm in self._looked_at_mm.items():
                travel_mm = belt_mm - looked_at_mm
                if travel_mm < look_every_mm(camera, self._items) and not (
                    travel_mm > 0 and core.lanes[lane].awaits_frame(camera, belt_mm)
                ):
                    continue
                self._looked_at_mm[lane] = belt_mm
                slip_mm = belt_mm - self._plant.belt.mm_at(at_ns / SECOND)
                sightings = self._sightings(lane, belt_mm - slip_mm, slip_mm)
                for item, view, seen in core.on_frame(lane, camera.name, at_ns, belt_mm, sightings):
                    n = bisect_left(self._middles_mm[lane], seen.head_mm - slip_mm)
                    view.picture = PICTURES[all(f.good for f in self._plant.lanes[lane][n : n + 1])]
                    yield Job(item, view)

    def _sightings(self, lane, true_mm, slip_mm):
        """`slip_mm` is how far the odometer is off."""
        camera, items, random = self._camera, self._items, self._random
        front_mm = true_mm - camera.position_mm - camera.field_mm / 2
        back_mm, middles_mm = front_mm + camera.field_mm, self._middles_mm[lane]
        first = bisect_left(middles_mm, front_mm - items.max_length_mm / 2)
        stop = bisect_left(middles_mm, back_mm + items.max_length_mm / 2, first)
        spans = [
            (fruit.middle_mm - fruit.length_mm / 2, fruit.middle_mm + fruit.length_mm / 2, True)
            for fruit in self._plant.lanes[lane][first:stop]
            if random() >= self._flicker
        ]
        if random() < self._flicker:
            glint_mm, half_mm = front_mm + random() * camera.field_mm, items.min_length_mm / 4
            spans = sorted([*spans, (glint_mm - half_mm, glint_mm + half_mm, False)])
        blobs = []
        for head_mm, tail_mm, is_fruit in spans:
            if blobs and head_mm - blobs[-1][1] < items.min_gap_mm:
                blobs[-1][1:] = max(blobs[-1][1], tail_mm), blobs[-1][2] + is_fruit
            else:
                blobs.append([head_mm, tail_mm, is_fruit])
        sightings = []
        for head_mm, tail_mm, fruit in blobs:
            head_mm = max(head_mm + (random() - 0.5) * EDGE_ERROR_MM, front_mm)
            tail_mm = min(tail_mm + (random() - 0.5) * EDGE_ERROR_MM, back_mm)
            if tail_mm - head_mm >= items.min_length_mm / 3:
                waisted = fruit > 1 and tail_mm - head_mm >= 1.6 * items.min_length_mm
                cuts = head_mm == front_mm, tail_mm == back_mm
                sightings.append(Sighting(head_mm + slip_mm, tail_mm + slip_mm, *cuts, waisted))
        return sightings


def without_pixels(plant, patch):
    """Make the next simulation of this plant a known one. Run it with a `KnownModel`."""
    patch.setattr(plant, "view", lambda camera: BlankView(camera, plant.camera_faults))
    patch.setattr(conveyor_line, "CameraPost", lambda _, *others: KnownPost(plant, *others))
