"""The keys of a sprayer.

Places are on the ground, from the point under the middle of the axle that does not steer: x
forwards and y to the left.
"""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from cropline_edge.config.conveyor import EncoderSection
from cropline_edge.config.fields import MAX_CAMERAS, Lag, Name, Pixels, Position
from cropline_edge.config.schema import CameraSection, Config, EjectorSection, ModelSection
from cropline_models.toml_file import File, Section

MAX_NOZZLES = 16
MM_S_PER_KM_H = 1e6 / 3600
Delay = Annotated[float, Field(ge=0, le=1000)]
Mark = Annotated[list[Position], Field(min_length=4, max_length=4)]
Area = Annotated[tuple[Pixels, Pixels, Pixels, Pixels], Field(strict=False)]


class SprayerModel(ModelSection):
    path: File = Field(Path("model.onnx"), validate_default=True)


class TargetsSection(Section):
    mode: Literal["green-on-brown", "green-on-green", "disease"]
    units: Literal["plants", "tiles"] = "plants"
    min_plant_mm: float = Field(20, ge=4, le=2000)
    max_plant_mm: float = Field(250, ge=40, le=2000)
    views: int = Field(2, ge=1, le=8)
    margin_mm: float = Field(30, ge=0, le=1000)
    merge_mm: float = Field(30, ge=0, le=1000)
    crop_buffer_mm: float = Field(50, ge=0, le=1000)
    banks: dict[str, Name] = Field({})


class GpsSection(Section):
    port: File
    baud: int = Field(38400, ge=1200, le=4_000_000)
    delay_ms: Delay = 100


class RobotSection(Section):
    delay_ms: Delay = 20


class TravelSection(Section):
    speed_km_h: float = Field(gt=0, le=60)
    min_speed_km_h: float = Field(0.5, ge=0.1, le=60)
    stale_after_ms: float = Field(500, ge=50, le=3000)
    encoder: EncoderSection | None = None
    gps: GpsSection | None = None
    robot: RobotSection | None = None

    @property
    def source(self) -> str:
        return "encoder" if self.encoder else "robot" if self.robot else "gps"


class FieldCamera(CameraSection):
    x_mm: Position | None = None
    y_mm: Position = 0
    height_mm: float | None = Field(None, ge=50, le=10_000)
    tilt_deg: float = Field(0, ge=0, le=60)
    fov_deg: float | None = Field(None, ge=10, le=130)
    marks: Annotated[list[Mark], Field(min_length=4, max_length=4)] | None = None
    ignore_px: list[Area] = Field([], max_length=32)


class Nozzle(EjectorSection):
    outlet: Name = Field("spray", alias="bank")
    x_mm: Position
    y_mm: Position
    width_mm: float = Field(ge=10, le=3000)
    flow_l_min: float = Field(gt=0, le=100)
    open_lag_ms: Lag
    close_lag_ms: Lag
    max_on_ms: float = Field(300_000, ge=1, le=600_000)
    max_duty: float = Field(1, gt=0, le=1)


class SprayerConfig(Config):
    rig: Literal["sprayer"]
    model: SprayerModel = Field({}, validate_default=True)
    targets: TargetsSection
    travel: TravelSection
    camera: list[FieldCamera] = Field(min_length=1, max_length=MAX_CAMERAS)
    ejector: list[Nozzle] = Field(alias="nozzle", min_length=1, max_length=MAX_NOZZLES)

    @property
    def uses_model(self) -> bool:
        return self.targets.mode != "green-on-brown"

    @property
    def banks(self) -> list[str]:
        return list(dict.fromkeys(nozzle.outlet for nozzle in self.ejector))

    def views_on(self, lane: int) -> int:
        return self.targets.views

    def bank_for(self, label: str | None) -> str | None:
        only = self.banks[0] if len(self.banks) == 1 else None
        bank = self.targets.banks.get(label or "", only)
        return bank if bank in self.banks else None
