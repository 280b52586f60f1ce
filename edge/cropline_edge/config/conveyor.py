"""The keys of a conveyor."""

from typing import Annotated, Literal

from pydantic import Field

from cropline_edge.config.fields import MAX_CAMERAS, MAX_LANES, Lag, LaneNumber, PinNumber, Position
from cropline_edge.config.measuring import Angle, Distance
from cropline_edge.config.schema import CameraSection, Config, EjectorSection, PinSection
from cropline_models.toml_file import Section

MAX_EJECTORS = 64


class EncoderSection(Section):
    pin: PinNumber
    pin_b: PinNumber | None = None
    mm_per_pulse: float = Field(ge=1e-4, le=10_000)


class BeltSection(Section):
    speed_mm_s: float = Field(ge=1, le=100_000)
    lanes: LaneNumber = 1
    encoder: EncoderSection | None = None
    running: PinSection | None = None


class ItemsSection(Section):
    min_length_mm: float = Field(ge=1, le=2000)
    max_length_mm: float = Field(ge=1, le=2000)
    min_gap_mm: float = Field(8, gt=0, le=10_000)


class EyeSection(PinSection):
    lane: LaneNumber = 1
    position_mm: Position


class BeltCamera(CameraSection):
    position_mm: Position
    field_mm: float = Field(gt=0, le=10_000)
    direction: Literal["right", "left", "down", "up"]
    views: int = Field(1, ge=1, le=8)
    angle_deg: Angle | None = None
    distance_mm: Distance | None = None
    lanes: Annotated[list[LaneNumber], Field(min_length=1, max_length=MAX_LANES)] | None = None


class BeltEjector(EjectorSection):
    lane: LaneNumber = 1
    position_mm: Position
    open_lag_ms: Lag
    close_lag_ms: Lag


class ConveyorConfig(Config):
    rig: Literal["conveyor"]
    belt: BeltSection
    items: ItemsSection
    photo_eye: list[EyeSection] = Field([], max_length=MAX_LANES)
    camera: list[BeltCamera] = Field(min_length=1, max_length=MAX_CAMERAS)
    ejector: list[BeltEjector] = Field([], max_length=MAX_EJECTORS)

    @property
    def lanes(self) -> range:
        return range(1, self.belt.lanes + 1)

    def lanes_seen_by(self, camera: BeltCamera) -> list[int]:
        return camera.lanes or list(self.lanes)

    def cameras_over(self, lane: int) -> list[BeltCamera]:
        return [camera for camera in self.camera if lane in self.lanes_seen_by(camera)]

    def ejectors_on(self, lane: int) -> list[BeltEjector]:
        return [ejector for ejector in self.ejector if ejector.lane == lane]

    def eye_on(self, lane: int) -> EyeSection | None:
        return next((eye for eye in self.photo_eye if eye.lane == lane), None)

    def angle_deg(self, camera: BeltCamera, lane: int) -> float:
        """Round the belt from straight above. Unless told, a lane's cameras are spread evenly."""
        names = [each.name for each in self.cameras_over(lane)]
        spread_deg = 360 * names.index(camera.name) / len(names)
        return spread_deg if camera.angle_deg is None else camera.angle_deg

    @property
    def scale_height_mm(self) -> float:
        """How far above the belt each camera's `field_mm` holds."""
        given_mm = self.measure.scale_height_mm if self.measure else None
        usual_mm = (self.items.min_length_mm + self.items.max_length_mm) / 4
        return usual_mm if given_mm is None else given_mm

    def views_on(self, lane: int) -> int:
        return sum(camera.views for camera in self.cameras_over(lane))
