"""How a picture must be prepared for an imported model."""

import math
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from onnx import TensorProto

from cropline_models.errors import InputError
from cropline_models.importing.source import Source

Layout = Literal["nchw", "nhwc"]
Channels = Literal["rgb", "bgr"]
CropRule = Literal["stretch", "centre"]

_USUAL_SIZE_PX = 224
TIMM_CROP_PCT = 0.875
_MIN_SIZE_PX, MAX_SIZE_PX = 16, 1024


class Scale(NamedTuple):
    """The model gets `(level / 255 - mean) / std`. Both are for red, green and blue."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


SCALES = {
    "0-1": Scale((0, 0, 0), (1, 1, 1)),
    "0-255": Scale((0, 0, 0), (1 / 255,) * 3),
    "imagenet": Scale((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "signed": Scale((0.5,) * 3, (0.5,) * 3),
    "caffe": Scale((123.68 / 255, 116.779 / 255, 103.939 / 255), (1 / 255,) * 3),
}
_USUAL: dict[str, tuple[str, CropRule]] = {
    "Ultralytics": ("0-1", "centre"),
    "timm": ("imagenet", "centre"),
    "PyTorch": ("imagenet", "centre"),
    "Keras": ("0-255", "stretch"),
    "ONNX": ("0-1", "stretch"),
}


@dataclass(frozen=True)
class Options:
    """What the user says. The rest comes from the file, or is as usual for its exporter."""

    classes: str | None = None
    layout: Layout | None = None
    size: str | None = None
    channels: Channels | None = None
    scale: str | None = None
    mean: str | None = None
    std: str | None = None
    crop: CropRule | None = None
    crop_pct: float | None = None


@dataclass(frozen=True)
class Settings:
    layout: Layout
    rows: int
    columns: int
    grey: bool
    channels: Channels
    scale: Scale
    crop: CropRule
    crop_pct: float
    """The share of each side that the model sees, about the middle."""

    @property
    def uncut_px(self) -> tuple[int, int]:
        return int(self.rows / self.crop_pct), int(self.columns / self.crop_pct)

    @property
    def side_px(self) -> int:
        return max(*self.uncut_px, _MIN_SIZE_PX)

    def as_options(self) -> dict[str, str]:
        """By the names of the command's options."""
        named = [{"scale": name} for name, scale in SCALES.items() if scale == self.scale]
        numbers = {
            key: ",".join(f"{value:g}" for value in values)
            for key, values in self.scale._asdict().items()
        }
        return {
            "layout": self.layout,
            "size": f"{self.rows}x{self.columns}",
            "channels": self.channels,
            **(named[0] if named else numbers),
            "crop": self.crop,
            "crop-pct": f"{self.crop_pct:g}",
        }


def choose_settings(source: Source, options: Options) -> tuple[Settings, list[str]]:
    """The settings, and notes on those that pictures can't check."""
    layout = _layout(source, options.layout)
    first, middle, last = source.input_shape
    depth, *fixed = (first, middle, last) if layout == "nchw" else (last, first, middle)
    stated = options.size or source.session.metadata.get("imgsz")
    asked = _size(stated or str(_USUAL_SIZE_PX))
    rows, columns = (length or other for length, other in zip(fixed, asked, strict=True))
    if options.size and (rows, columns) != asked:
        raise InputError(f"--size {stated}: {source.path} takes {rows}x{columns}. Leave it out.")
    if max(rows, columns) > MAX_SIZE_PX:
        raise InputError(
            f"{source.path} would take {rows}x{columns} pixels, and the limit is {MAX_SIZE_PX} "
            "a side. Use a smaller size."
        )
    notes = []
    if None in fixed and not stated:
        notes.append(f"The model takes any size. Give --size unless it was trained at {rows}.")
    usual_scale, usual_crop = _USUAL[source.exporter]
    scale = _scale(options, "0-255" if takes_levels(source) else usual_scale)
    if takes_levels(source) and scale != SCALES["0-255"]:
        raise InputError(f"{source.path} takes whole numbers. Use --scale 0-255.")
    crop = options.crop or (usual_crop if rows == columns else "stretch")
    crop_pct = options.crop_pct
    if crop_pct is None:
        crop_pct = TIMM_CROP_PCT if source.exporter == "timm" and crop == "centre" else 1
    if not 0.5 <= crop_pct <= 1:
        raise InputError(f"--crop-pct {crop_pct:g}: give a share from 0.5 to 1, such as 0.875.")
    channels = options.channels or "rgb"
    return Settings(layout, rows, columns, depth == 1, channels, scale, crop, crop_pct), notes


def takes_levels(source: Source) -> bool:
    return bool(source.input_type == TensorProto.UINT8)


def _layout(source: Source, asked: Layout | None) -> Layout:
    depths: dict[Layout, int | None] = {
        "nchw": source.input_shape[0],
        "nhwc": source.input_shape[2],
    }
    fitting = [
        [layout for layout, depth in depths.items() if depth == wanted] for wanted in (3, 1, None)
    ]
    shape = "x".join(str(length or "any") for length in source.input_shape)
    if not (possible := next(filter(None, fitting), None)):
        raise InputError(f"{source.path} takes {shape}, not a picture with 1 or 3 channels.")
    if asked and asked not in possible:
        raise InputError(
            f"the layout looks wrong: {source.path} takes {shape}. Use --layout {possible[0]}."
        )
    return asked or possible[-1 if source.exporter == "Keras" else 0]


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\[?([1-9][0-9]{0,5})(?:[x, ]+([1-9][0-9]{0,5}))?\]?", text)):
        raise InputError(f"--size {text} is not a size. Give 224, or rows and columns as 192x256.")
    return int(match[1]), int(match[2] or match[1])


def _scale(options: Options, usual: str) -> Scale:
    if options.mean is None and options.std is None:
        if (name := options.scale or usual) not in SCALES:
            raise InputError(f"--scale {name} is unknown. Choose from: {', '.join(SCALES)}.")
        return SCALES[name]
    if options.scale or options.mean is None or options.std is None:
        raise InputError("give either --scale, or both --mean and --std.")
    mean, std = _triple("--mean", options.mean), _triple("--std", options.std)
    if min(std) <= 0:
        raise InputError(f"--std {options.std}: every number must be above 0.")
    unit = 255 if max(*mean, *std) > 1 else 1
    return Scale(*(tuple(value / unit for value in values) for values in (mean, std)))


def _triple(option: str, text: str) -> tuple[float, ...]:
    try:
        values = tuple(map(float, text.strip("[]()").split(",")))
    except ValueError:
        values = ()
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise InputError(f"{option} {text}: give one number, or three like 0.485,0.456,0.406.")
    return values * (3 // len(values))
