"""The keys for measuring. A station measures if its config has a [measure] table."""

from typing import Annotated, Literal

from pydantic import Field

from cropline_models.toml_file import File, Section

Distance = Annotated[float, Field(ge=50, le=10_000)]
Angle = Annotated[float, Field(ge=-360, le=360)]
SpotSize = Annotated[float, Field(gt=0, le=100)]
SpotContrast = Annotated[float, Field(ge=0.05, le=0.9)]
Row = Annotated[list[Annotated[float, Field(ge=-20, le=20)]], Field(min_length=3, max_length=3)]
ColourMatrix = Annotated[list[Row], Field(min_length=3, max_length=3)]


class MeasureSection(Section):
    distance_mm: Distance | None = None
    scale_height_mm: float | None = Field(None, ge=0, le=1000)
    roll: float | None = Field(None, ge=0, le=10)
    shape: Literal["round", "flat"] = "round"
    model: File | None = None
    min_spot_mm: SpotSize = 1.5
    spot_contrast: SpotContrast = 0.25
