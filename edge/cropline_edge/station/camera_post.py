"""One camera at its place over the belt: shows the lanes what it sees."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial

from cropline_edge.config.conveyor import BeltCamera, ConveyorConfig
from cropline_edge.core.belt import Belt
from cropline_edge.core.belt_history import BeltHistory
from cropline_edge.core.geometry import look_every_mm, view_zones
from cropline_edge.core.lane import Lane
from cropline_edge.core.track import Sighting
from cropline_edge.station.camera_keeper import CameraKeeper
from cropline_edge.station.classifier import Job
from cropline_edge.station.lane_picture import as_filmed, lane_picture
from cropline_edge.station.measuring import belt_pose, rolled, shot_of
from cropline_hardware.cameras import Frame
from cropline_hardware.units import MS, SECOND
from cropline_models.locate import Blob, Locator, Scene

# A standing belt is watched too: fruit that move on it give away a dead encoder.
LOOK_AT_LEAST_EVERY_NS = 250 * MS
MAX_UNPLACED_FRAMES = 8
# Frames come at least this often, so that a camera's failure shows as soon as ever.
LONGEST_SKIP_NS = 140 * MS


class CameraPost:
    def __init__(
        self, config: ConveyorConfig, camera: BeltCamera, core: Belt, keeper: CameraKeeper
    ) -> None:
        self._config, self._camera = config, camera
        self._core, self._keeper = core, keeper
        self._lanes = [core.lanes[n] for n in config.lanes_seen_by(camera)]
        items = config.items
        self._scene = Scene(
            camera.field_mm,
            items.min_length_mm,
            items.max_length_mm,
            items.min_gap_mm,
            camera.brightness_contrast,
            camera.colour_contrast,
            camera.segmentation,
        )
        self._look_every_mm = look_every_mm(camera, items)
        self._locators: list[Locator] = []
        self._looked: dict[Lane, tuple[int, float]] = {}
        self._longest_skip_s = min(LONGEST_SKIP_NS / SECOND, _notice_s(config, camera))
        self._spare_frames = dict.fromkeys(self._lanes, 0)
        self._unplaced: deque[Frame] = deque(maxlen=MAX_UNPLACED_FRAMES)

    def step(self, now_ns: int, history: BeltHistory) -> Iterator[Job]:
        """Take the new frames, and yield the views to classify."""
        self._unplaced += self._keeper.frames(now_ns)
        if self._unplaced and not self._locators:
            background, lanes = self._keeper.background, len(self._lanes)
            empty_belt = self._unplaced[0].bgr if background is None else background
            self._locators = [
                Locator(self._scene, lane_picture(empty_belt, self._camera, index, lanes))
                for index in range(lanes)
            ]
        # A frame waits until the motion process has reported past its exposure.
        while self._unplaced and history.reaches(self._unplaced[0].exposed_at_ns):
            frame = self._unplaced.popleft()
            if (belt_mm := history.belt_mm(frame.exposed_at_ns)) is not None:
                for index, lane in enumerate(self._lanes):
                    yield from self._look(index, lane, frame, belt_mm)
        idle = not any(lane.items for lane in self._lanes)
        self._keeper.skip(min(self._spare_frames.values()) if idle else 0)

    def _look(self, index: int, lane: Lane, frame: Frame, belt_mm: float) -> Iterator[Job]:
        camera, locator = self._camera, self._locators[index]
        looked_at_ns, looked_at_mm = self._looked.get(lane, (-LOOK_AT_LEAST_EVERY_NS, belt_mm))
        travel_mm = abs(belt_mm - looked_at_mm)
        if not (
            travel_mm >= self._look_every_mm
            or frame.exposed_at_ns - looked_at_ns >= LOOK_AT_LEAST_EVERY_NS
            or (travel_mm > 0 and lane.awaits_frame(camera, belt_mm))
        ):
            return
        self._looked[lane] = frame.exposed_at_ns, belt_mm
        cut_out = partial(lane_picture, frame.bgr, camera, index, len(self._lanes))
        left_edge_mm = belt_mm - camera.position_mm + camera.field_mm / 2
        sightings = _on_the_belt(locator.find(cut_out(locator.size)), left_edge_mm)
        speed_mm_s = travel_mm * SECOND / (frame.exposed_at_ns - looked_at_ns)
        self._spare_frames[lane] = 0 if sightings else self._frames_between_looks(speed_mm_s)
        asked = self._core.on_frame(
            lane.number, camera.name, frame.exposed_at_ns, belt_mm, sightings
        )
        for item, view, seen in asked:
            picture = cut_out()
            box = locator.box(picture, left_edge_mm - seen.tail_mm, left_edge_mm - seen.head_mm)
            if box is None:
                self._core.on_unusable(view, "cut-off")  # A later frame may still do.
                continue
            crop = picture[box].copy()
            view.picture = as_filmed(crop, camera)
            if item.rule.measurer:
                pose = belt_pose(self._config, camera, lane.number, frame.bgr)
                pose = rolled(pose, self._config, camera, view.number, belt_mm - seen.middle_mm)
                view.pose = shot_of(picture, box, locator, pose)
            self._keeper.watch.check_blur(crop, frame.exposed_at_ns)
            yield Job(item, view)
        if travel_mm > 0:
            locator.learn(travel_mm)
            if index == 0:
                self._keeper.watch.check_light(locator, frame.exposed_at_ns)

    def _frames_between_looks(self, speed_mm_s: float) -> int:
        """Over an empty belt. A long wait for the next look is split into equal parts."""
        wait_s, fps = LOOK_AT_LEAST_EVERY_NS / SECOND, self._camera.fps
        if speed_mm_s:
            wait_s = min(wait_s, self._look_every_mm / speed_mm_s)
        frames, most = math.ceil(wait_s * fps), max(int(self._longest_skip_s * fps), 1)
        return math.ceil(frames / math.ceil(frames / most)) - 1


def _notice_s(config: ConveyorConfig, camera: BeltCamera) -> float:
    """From the photo-eye to the first view at full speed, which a standing belt reaches at once."""
    eyes = [config.eye_on(lane) for lane in config.lanes_seen_by(camera)]
    eye_mm = max(eye.position_mm if eye else math.inf for eye in eyes)
    return max(view_zones(camera, config.items)[0].aim_mm - eye_mm, 0) / config.belt.speed_mm_s


def _on_the_belt(blobs: Sequence[Blob], left_edge_mm: float) -> list[Sighting]:
    return [
        Sighting(
            left_edge_mm - blob.right_mm,
            left_edge_mm - blob.left_mm,
            blob.right_cut,
            blob.left_cut,
            blob.waisted,
            tuple(_on_the_belt(blob.parts, left_edge_mm)),
        )
        for blob in reversed(blobs)
    ]
