"""What a model file says about itself, stored as JSON in its ONNX metadata."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from cropline_models.calibration import Rule
from cropline_models.errors import InputError
from cropline_models.limits import MAX_CLASSES
from cropline_models.pictures import Bgr

FORMAT_VERSION = 1
METADATA_KEY = "cropline"
INPUT_NAME = "bgr"
OUTPUT_NAME = "logits"
FOREIGN_NAME = "foreignness"
HEAT_NAME = "heat"
MASK_NAME = "mask_logits"
EXPLAIN_NAME = "explain"

UNUSUAL = "unusual"
"""The one bad class of a model that has seen only good items."""

Method = Literal["quick", "deep", "good-only", "masks", "imported", "classical", "chain"]


def _alike_in_views(showings: list[list[float]]) -> list[list[float]]:
    if len(set(map(len, showings))) != 1:
        raise ValueError("an item's showings must have the same views")
    return showings


_LogOdds = Annotated[float, Field(ge=-1e6, le=1e6)]
_Showing = Annotated[list[_LogOdds], Field(min_length=1)]
_Item = Annotated[list[_Showing], AfterValidator(_alike_in_views)]


class _Section(BaseModel):
    # Unknown keys are ignored, so that additions which old readers can do without keep the version.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Crop(_Section):
    rule: Literal["stretch", "centre"] = "stretch"
    side_px: int = Field(ge=16, le=2048)


class HeldOut(_Section):
    """Log-odds of being bad, from heads that never saw the item: by item, showing and view."""

    good: list[_Item] = Field(min_length=1)
    bad: list[_Item]


class Validation(_Section):
    """How the model did on held-out items, under the rule chosen in training."""

    items: int
    pictures: int
    groups: int
    view_accuracy: float
    auroc: float | None
    threshold: float
    good_lost: float
    bad_passed: float | None
    extrapolated: bool
    masks: dict[str, float] | None = None


class ModelInfo(_Section):
    format_version: int = FORMAT_VERSION
    method: Method = "quick"
    classes: tuple[str, ...] = Field(max_length=MAX_CLASSES)
    good: tuple[str, ...]
    good_folders: tuple[str, ...] = ()
    """The classes that a good-only model learnt as one."""
    demo: bool
    backbone: str
    crop: Crop
    extractor: dict[str, Any] | None = None
    rule: Rule
    held_out: HeldOut = Field(repr=False)
    validation: Validation
    self_test_logits: tuple[float, ...]
    shifts: dict[str, _LogOdds] = {}
    """For each produce of a chain, what is taken off the log-odds of its model."""
    notes: tuple[str, ...] = Field(default=(), exclude=True)
    """For whoever trained it. They name that person's files, so they are not stored."""

    @property
    def k(self) -> int:
        """How many views must condemn an item, as chosen in training."""
        return self.rule.k

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if not self.good or not set(self.good) < set(self.classes):
            raise ValueError("some classes, but not all, must be good")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("each class must have its own name")
        if bool(self.shifts) != (self.method == "chain"):
            raise ValueError("a chain, and only a chain, has members")
        if not self.shifts and len(self.self_test_logits) != len(self.classes):
            raise ValueError("the self-test must have one value a class")
        return self


def parse_info(metadata: Mapping[str, str], key: str = METADATA_KEY) -> ModelInfo:
    """Read ONNX metadata. An error's message continues a sentence that starts with the file."""
    if key not in metadata:
        raise InputError("is an ONNX file, but not a cropline model. Make one with cropline train.")
    try:
        fields = json.loads(metadata[key])
        if (version := fields["format_version"]) == FORMAT_VERSION:
            return ModelInfo.model_validate(fields)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError("has damaged metadata. Copy it again, or train it again.") from error
    raise InputError(
        f"has format version {version}, and this cropline reads version {FORMAT_VERSION}. "
        "Upgrade cropline, or train the model again."
    )


def self_test_picture(side_px: int) -> Bgr:
    """A fixed pattern, in whole numbers so that it is the same on every machine."""
    row, column, channel = np.indices((side_px, side_px, 3))
    pattern = (row * (channel + 1) + column * (3 - channel) + row * column // 16) % 128
    return np.asarray(pattern + 32 * (channel + 1), np.uint8)
