"""What rides on the simulated belt."""

from typing import NamedTuple, Protocol

from cropline_models.pictures import Bgr


class Fruit(NamedTuple):
    number: int
    lane: int
    middle_mm: float  # The belt reading at which its middle passes position 0.
    length_mm: float
    label: str
    good: bool


class Sprite(NamedTuple):
    bgr: Bgr
    mask: Bgr | None  # None: the whole rectangle.


class Produce(Protocol):
    def kind(self, number: int) -> tuple[str, bool]:
        """Return a fruit's class, and whether that is good."""

    def sprite(self, fruit: Fruit, side: int, sides: int, length_px: int, room_px: int) -> Sprite:
        """Draw one of the sides that the rig sees, moving right, at most `room_px` high."""
