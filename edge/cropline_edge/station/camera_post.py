"""One camera at its place over the belt: shows the lanes what it sees."""

from collections import deque
from collections.abc import Iterator, Sequence

from cropline_edge.config.conveyor import BeltCamera, ConveyorConfig
from cropline_edge.core.belt import Belt
from cropline_edge.core.belt_history import BeltHistory
from cropline_edge.core.lane import Lane
from cropline_edge.core.track import Sighting
from cropline_edge.station.camera_keeper import CameraKeeper
from cropline_edge.station.classifier import Job
from cropline_edge.station.lane_picture import as_filmed, lane_picture
from cropline_edge.station.measuring import belt_pose, rolled, shot_of
from cropline_hardware.cameras import Frame
from cropline_hardware.units import MS
from cropline_models.locate import Blob, Locator, Scene

# A standing belt is watched too: fruit that move on it give away a dead encoder.
LOOK_AT_LEAST_EVERY_NS = 250 * MS
MAX_UNPLACED_FRAMES = 8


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
        self._locators: list[Locator] = []
        self._looked: dict[Lane, tuple[int, float]] = {}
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
                self._keeper.watch.check_light(self._locators[0], now_ns)

    def _look(self, index: int, lane: Lane, frame: Frame, belt_mm: float) -> Iterator[Job]:
        camera, locator = self._camera, self._locators[index]
        looked_at_ns, looked_at_mm = self._looked.get(lane, (-LOOK_AT_LEAST_EVERY_NS, belt_mm))
        travel_mm = abs(belt_mm - looked_at_mm)
        if not (
            travel_mm >= self._scene.min_length_mm / 2
            or frame.exposed_at_ns - looked_at_ns >= LOOK_AT_LEAST_EVERY_NS
            or (travel_mm > 0 and lane.awaits_frame(camera, belt_mm))
        ):
            return
        self._looked[lane] = frame.exposed_at_ns, belt_mm
        picture = lane_picture(frame.bgr, camera, index, len(self._lanes))
        left_edge_mm = belt_mm - camera.position_mm + camera.field_mm / 2
        sightings = _on_the_belt(locator.find(picture), left_edge_mm)
        asked = self._core.on_frame(
            lane.number, camera.name, frame.exposed_at_ns, belt_mm, sightings
        )
        for item, view, seen in asked:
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
