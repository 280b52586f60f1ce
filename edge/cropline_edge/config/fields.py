"""The kinds of value that the config's tables share."""

from typing import Annotated

from pydantic import Field

MAX_CAMERAS = 8
MAX_LANES = 8
MAX_FRAME_SIDE_PX = 8192

# Names become parts of topics and file names.
NAME_PATTERN = r"^\w[\w.-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Share = Annotated[float, Field(gt=0, lt=1)]
Position = Annotated[float, Field(ge=-100_000, le=100_000)]
Lag = Annotated[float, Field(ge=0, le=1000)]
LaneNumber = Annotated[int, Field(ge=1, le=MAX_LANES)]
ViewCount = Annotated[int, Field(ge=1, le=1000)]
PinNumber = Annotated[int, Field(ge=0, le=1023)]
Megabytes = Annotated[float, Field(ge=0, le=100_000_000)]
Pixels = Annotated[int, Field(ge=0, le=MAX_FRAME_SIDE_PX)]
Side = Annotated[int, Field(ge=32, le=MAX_FRAME_SIDE_PX)]
