"""The kinds of value that the config's tables share."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path can't hold a zero character. In TOML, write / between folders.")
    return Path(info.context or "") / os.path.expanduser(path)  # noqa: PTH111  # Never raises.


# Names become parts of topics and file names.
NAME_PATTERN = r"^\w[\w.-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
File = Annotated[Path, Field(strict=False), AfterValidator(_beside_config)]
Share = Annotated[float, Field(gt=0, lt=1)]
Position = Annotated[float, Field(ge=-100_000, le=100_000)]
Lag = Annotated[float, Field(ge=0, le=1000)]
LaneNumber = Annotated[int, Field(ge=1)]
Pixels = Annotated[int, Field(ge=0, le=8192)]
Side = Annotated[int, Field(ge=32, le=8192)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
