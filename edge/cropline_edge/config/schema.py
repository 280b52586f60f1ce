"""Every key of the config, with its type, range and default."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cropline_edge.config.devices import CameraDevice, GpioSection
from cropline_edge.config.fields import (
    File,
    Lag,
    LaneNumber,
    Name,
    Pixels,
    Position,
    Section,
    Share,
    Side,
)
from cropline_edge.config.mqtt import MqttSection

FORMAT = 1
END = "end"  # The outlet of whatever no ejector touches.


class StationSection(Section):
    name: Name
    data_dir: File = Field(Path("cropline-data"), validate_default=True)
    pictures_mb: float = Field(500, ge=0)
    shadow: bool = False
    auto_enable: bool = False


class ModelSection(Section):
    path: File
    k: int | None = Field(None, ge=1)
    max_good_lost: Share | None = None
    max_bad_passed: Share | None = None
    view_ms: float = Field(20, gt=0, le=10_000)


class PinSection(Section):
    pin: int = Field(ge=0, le=1023)
    active: Literal["high", "low"]


class EncoderSection(Section):
    pin: int = Field(ge=0, le=1023)
    mm_per_pulse: float = Field(gt=0)


class BeltSection(Section):
    speed_mm_s: float = Field(ge=1)
    lanes: int = Field(1, ge=1, le=8)
    encoder: EncoderSection | None = None
    running: PinSection | None = None


class ItemsSection(Section):
    min_length_mm: float = Field(ge=1)
    max_length_mm: float = Field(ge=1, le=2000)
    min_gap_mm: float = Field(8, gt=0)


class OutletsSection(Section):
    passed: Name = Field(END, alias="pass")
    reject: Name = "reject"
    uninspected: Name | None = None

    def by_verdict(self) -> dict[str, str]:
        fallback = self.uninspected or self.reject
        return {"pass": self.passed, "reject": self.reject, "uninspected": fallback}


class EyeSection(PinSection):
    lane: LaneNumber = 1
    position_mm: Position


class CameraSection(CameraDevice):
    position_mm: Position
    field_mm: float = Field(gt=0, le=10_000)
    direction: Literal["right", "left", "down", "up"]
    views: int = Field(1, ge=1, le=8)
    lanes: Annotated[list[LaneNumber], Field(min_length=1)] | None = None
    region_px: tuple[Pixels, Pixels, Side, Side] | None = Field(None, strict=False)
    background: File | None = None
    brightness_contrast: int = Field(40, ge=1, le=255)
    colour_contrast: int = Field(12, ge=1, le=255)


class EjectorSection(PinSection):
    outlet: Name = "reject"
    lane: LaneNumber = 1
    position_mm: Position
    open_lag_ms: Lag
    close_lag_ms: Lag
    max_on_ms: float = Field(1500, ge=1, le=10_000)
    max_duty: float = Field(0.8, gt=0, le=1)


class Config(Section):
    format: Literal[1]
    rig: Literal["conveyor"]
    station: StationSection
    model: ModelSection
    belt: BeltSection
    items: ItemsSection
    outlets: OutletsSection = OutletsSection.model_validate({})
    gpio: GpioSection = GpioSection()
    line_ok: PinSection | None = None
    enable_switch: PinSection | None = None
    photo_eye: list[EyeSection] = Field([], max_length=8)
    camera: list[CameraSection] = Field(min_length=1, max_length=8)
    ejector: list[EjectorSection] = Field([], max_length=64)
    mqtt: MqttSection | None = None

    @property
    def lanes(self) -> range:
        return range(1, self.belt.lanes + 1)

    def lanes_seen_by(self, camera: CameraSection) -> list[int]:
        return camera.lanes or list(self.lanes)

    def cameras_over(self, lane: int) -> list[CameraSection]:
        return [camera for camera in self.camera if lane in self.lanes_seen_by(camera)]

    def ejectors_on(self, lane: int) -> list[EjectorSection]:
        return [ejector for ejector in self.ejector if ejector.lane == lane]

    def eye_on(self, lane: int) -> EyeSection | None:
        return next((eye for eye in self.photo_eye if eye.lane == lane), None)

    def views_on(self, lane: int) -> int:
        return sum(camera.views for camera in self.cameras_over(lane))
