"""One camera at its place over the belt: keeps it alive, and shows the lanes what it sees."""

from collections import deque
from collections.abc import Iterator
from typing import Protocol

from cropline_edge.config.schema import CameraSection, Config
from cropline_edge.core.alarms import Alarms
from cropline_edge.core.belt_history import BeltHistory
from cropline_edge.core.lane import Lane
from cropline_edge.core.track import Sighting
from cropline_edge.station.classifier import Job
from cropline_edge.station.lane_picture import as_filmed, lane_picture
from cropline_hardware.cameras import Frame
from cropline_hardware.cameras.health import CameraHealth
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS
from cropline_models.locate import Locator, Scene
from cropline_models.pictures import Bgr, read_picture

# A standing belt is watched too: fruit that move on it give away a dead encoder.
LOOK_AT_LEAST_EVERY_NS = 250 * MS
MAX_UNPLACED_FRAMES = 8


class FrameSource(Protocol):
    ended: bool

    def take(self) -> list[Frame | DeviceError]: ...

    def reopen(self) -> None: ...


class CameraPost:
    def __init__(
        self,
        config: Config,
        camera: CameraSection,
        lanes: list[Lane],
        source: FrameSource,
        now_ns: int,
    ) -> None:
        self.name, self.source = camera.name, source
        self.latest: Bgr | None = None
        self.health = CameraHealth(camera.fps, not camera.recorded, now_ns)
        self._camera, self._lanes = camera, lanes
        items = config.items
        self._scene = Scene(
            camera.field_mm,
            items.min_length_mm,
            items.max_length_mm,
            items.min_gap_mm,
            camera.brightness_contrast,
            camera.colour_contrast,
        )
        self._background = read_picture(camera.background) if camera.background else None
        self._locators: list[Locator] = []
        self._shape: tuple[int, ...] = ()
        self._looked: dict[Lane, tuple[int, float]] = {}
        self._unplaced: deque[Frame] = deque(maxlen=MAX_UNPLACED_FRAMES)

    def step(self, now_ns: int, history: BeltHistory, alarms: Alarms) -> Iterator[Job]:
        """Take the new frames, and yield the views to classify."""
        for frame in self.source.take():
            try:
                self._admit(frame, now_ns)
            except DeviceError as error:
                self.health.failed(str(error))
        name = self._camera.name
        symptom = None if self.source.ended else self.health.blindness(now_ns)
        alarms.set(f"camera:{name}", symptom and f"camera {name!r} {symptom}", stops_feed=True)
        if not self._camera.recorded and self.health.reopen_due(now_ns):
            self.source.reopen()
        # A frame waits until the motion process has reported past its exposure.
        while self._unplaced and history.reaches(self._unplaced[0].exposed_at_ns):
            frame = self._unplaced.popleft()
            if (belt_mm := history.belt_mm(frame.exposed_at_ns)) is not None:
                for index, lane in enumerate(self._lanes):
                    yield from self._look(index, lane, frame, belt_mm)

    def _admit(self, frame: Frame | DeviceError, now_ns: int) -> None:
        if isinstance(frame, DeviceError):
            raise frame
        self.latest = frame.bgr
        if self._shape and frame.bgr.shape != self._shape:
            raise DeviceError("the size of its pictures changed")
        if self.health.usable(frame, now_ns):
            if not self._locators:
                self._start_locating(frame.bgr)
            self._unplaced.append(frame)

    def _start_locating(self, first: Bgr) -> None:
        empty_belt = first if self._background is None else self._background
        if empty_belt.shape != first.shape:
            raise DeviceError("its background picture has another size than its frames")
        lanes = len(self._lanes)
        self._locators = [
            Locator(self._scene, lane_picture(empty_belt, self._camera, index, lanes))
            for index in range(lanes)
        ]
        self._shape, self._background = first.shape, None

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
        sightings = [
            Sighting(
                left_edge_mm - b.right_mm,
                left_edge_mm - b.left_mm,
                b.right_cut,
                b.left_cut,
                b.waisted,
            )
            for b in reversed(locator.find(picture, travel_mm))
        ]
        for request in lane.on_frame(camera, frame.exposed_at_ns, belt_mm, sightings):
            head_mm, tail_mm = request.sighting[:2]
            crop = locator.crop(picture, left_edge_mm - tail_mm, left_edge_mm - head_mm)
            if crop is None:
                lane.on_cut_off(request)
            else:
                request.view.picture = as_filmed(crop, camera)
                yield Job(lane, request)
