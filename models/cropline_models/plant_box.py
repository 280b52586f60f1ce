"""Where a plant lies on the ground. The core uses it, so this loads no OpenCV."""

from typing import NamedTuple


class PlantBox(NamedTuple):
    """In one frame. One that is not whole goes on beyond the near or far edge of the picture."""

    x_mm: float
    y_mm: float
    half_length_mm: float
    half_width_mm: float
    whole: bool
    at_side: bool
