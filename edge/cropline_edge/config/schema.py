"""The keys that every rig has, with their types, ranges and defaults."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from cropline_edge.config.devices import CameraDevice, GpioSection
from cropline_edge.config.fields import Megabytes, Name, PinNumber, Pixels, Share, Side, ViewCount
from cropline_edge.config.measuring import ColourMatrix, MeasureSection
from cropline_edge.config.modbus import ModbusSection
from cropline_edge.config.mqtt import MqttSection
from cropline_models.segmentation.catalogue import BACKGROUND, station_method
from cropline_models.toml_file import File, Section

FORMAT = 1
END = "end"  # The outlet of whatever no ejector touches.


class StationSection(Section):
    name: Name
    data_dir: File = Field(Path("cropline-data"), validate_default=True)
    recipes_dir: File = Field(Path("recipes"), validate_default=True)
    pictures_mb: Megabytes = 500
    shadow: bool = False
    auto_enable: bool = False


class ModelSection(Section):
    path: File
    k: ViewCount | None = None
    max_good_lost: Share | None = None
    max_bad_passed: Share | None = None
    view_ms: float = Field(20, gt=0, le=10_000)


class PinSection(Section):
    pin: PinNumber
    active: Literal["high", "low"]


class OutletsSection(Section):
    passed: Name = Field(END, alias="pass")
    reject: Name = "reject"
    uninspected: Name | None = None

    def by_verdict(self) -> dict[str, str]:
        fallback = self.uninspected or self.reject
        return {"pass": self.passed, "reject": self.reject, "uninspected": fallback}


class CameraSection(CameraDevice):
    region_px: tuple[Pixels, Pixels, Side, Side] | None = Field(None, strict=False)
    background: File | None = None
    blur_px: float | None = Field(None, ge=0, le=1000)
    brightness_contrast: int = Field(40, ge=1, le=255)
    colour_contrast: int = Field(12, ge=1, le=255)
    colour_matrix: ColourMatrix | None = None
    segmentation: Annotated[str, AfterValidator(station_method)] = BACKGROUND


class EjectorSection(PinSection):
    outlet: Name = "reject"
    max_on_ms: float = Field(1500, ge=1, le=10_000)
    max_duty: float = Field(0.8, gt=0, le=1)


class Config(Section):
    format: Literal[1]
    rig: str
    station: StationSection
    model: ModelSection
    measure: MeasureSection | None = None
    outlets: OutletsSection = OutletsSection.model_validate({})
    gpio: GpioSection = GpioSection()
    line_ok: PinSection | None = None
    lights: PinSection | None = None
    heartbeat: PinSection | None = None
    enable_switch: PinSection | None = None
    guard: PinSection | None = None
    camera: Sequence[CameraSection]
    ejector: Sequence[EjectorSection]
    mqtt: MqttSection | None = None
    modbus: ModbusSection | None = None

    @property
    def lanes(self) -> range:
        return range(1, 2)

    @property
    def uses_model(self) -> bool:
        return True

    def views_on(self, lane: int) -> int:
        raise NotImplementedError

    def ejectors_on(self, lane: int) -> Sequence[EjectorSection]:
        return self.ejector

    def pins_by_key(self) -> dict[str, int]:
        """Return every pin in use, by its key as a person would write it."""
        return dict(_pins_in(self, ""))


def _pins_in(value: object, key: str) -> Iterator[tuple[str, int]]:
    if isinstance(value, BaseModel):
        for field, part in value:
            name = type(value).model_fields[field].alias or field
            yield from _pins_in(part, f"{key}.{name}" if key else name)
    elif isinstance(value, list | tuple):
        for number, part in enumerate(value, 1):
            yield from _pins_in(part, f"{key}[{number}]")
    elif isinstance(value, int) and key.rpartition(".")[2].startswith("pin"):
        yield key, value
