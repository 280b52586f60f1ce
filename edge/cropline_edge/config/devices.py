"""The keys that say which camera or GPIO driver to open, and how. Every rig shares them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from cropline_edge.config.fields import Name, Side
from cropline_hardware.cameras.settings import RtspAddress, multiplexed_interval_s
from cropline_models.toml_file import File, Section

KINDS_BY_KEY = {
    "exposure_us": ("csi", "usb"),
    "gain": ("csi", "usb"),
    "focus": ("csi", "usb"),
    "colour_gains": ("csi",),
    "multiplexed": ("csi",),
    "white_balance_k": ("usb",),
    "latency_ms": ("rtsp",),
}
FILE: TypeAdapter[Path] = TypeAdapter(File)


def _source_of_its_kind(source: Any, info: ValidationInfo) -> Path | str | RtspAddress:
    # No message shows the value, since it may hold a password.
    kind = info.data.get("kind")
    if not isinstance(source, str | Path) or not source:
        raise ValueError("give a path, id or address, in quotes. `cropline doctor` lists cameras.")
    if kind == "rtsp":
        return RtspAddress(str(source))
    if kind and "://" in str(source):
        raise ValueError('a network camera needs kind = "rtsp".')
    if kind != "csi":
        return FILE.validate_python(source, context=info.context)
    if str(source).isdigit():
        raise ValueError(
            "a camera's number can change. Give its id, which `cropline doctor` lists."
        )
    return str(source)


Source = Annotated[
    Path | str | RtspAddress,
    PlainValidator(_source_of_its_kind),
    PlainSerializer(str, return_type=str),
]
ColourGain = Annotated[float, Field(gt=0, le=32)]


class CameraDevice(Section):
    name: Name
    kind: Literal["csi", "usb", "rtsp", "video", "folder"]
    source: Source  # An id for csi, an address for rtsp, and otherwise a path.
    fps: float = Field(30, ge=1, le=500)
    size_px: tuple[Side, Side] = Field((640, 480), strict=False)
    exposure_us: int = Field(2000, ge=1, le=1_000_000)
    # The scales of these three depend on the camera, so its driver chooses the fixed default.
    gain: float | None = Field(None, ge=0, le=100_000)
    focus: float | None = Field(None, ge=0, le=100_000)
    white_balance_k: int | None = Field(None, ge=1000, le=20_000)
    colour_gains: tuple[ColourGain, ColourGain] = Field((2.0, 1.7), strict=False)
    multiplexed: bool = False
    latency_ms: float = Field(1000, ge=1, le=3000)

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        for key, kinds in KINDS_BY_KEY.items():
            # A recording may stand in for any camera.
            if key in self.model_fields_set and self.kind not in kinds and not self.recorded:
                raise ValueError(
                    f"{key} is for {' and '.join(kinds)} cameras, not {self.kind}. Remove it."
                )
        if self.exposure_us * self.fps > 1_000_000:
            raise ValueError(
                f"exposure_us = {self.exposure_us} is longer than a frame at fps = {self.fps:g}. "
                "Lower one of them."
            )
        if self.kind == "csi" and self.gain is not None and self.gain < 1:
            raise ValueError(f"gain = {self.gain:g} is below a csi camera's least. Use 1 or more.")
        return self

    @property
    def recorded(self) -> bool:
        return self.kind in ("video", "folder")

    @property
    def follows_motion(self) -> bool:
        """Its frames come steadily and say when they were exposed, as moving fruit need."""
        return self.recorded or not (self.kind == "rtsp" or self.multiplexed)

    @property
    def frame_interval_s(self) -> float:
        """The longest time between two frames that is still healthy."""
        takes_turns = self.multiplexed and not self.recorded
        return multiplexed_interval_s(self.fps) if takes_turns else 1 / self.fps


class GpioSection(Section):
    backend: Literal["gpiod", "rpi-gpio"] = "gpiod"
    chip: File | None = None

    @model_validator(mode="after")
    def _only_gpiod_takes_a_chip(self) -> Self:
        if self.chip and self.backend != "gpiod":
            raise ValueError('chip is for backend = "gpiod". Remove one of them.')
        return self
