"""The keys that say which camera or GPIO driver to open, and how. Every rig shares them."""

from typing import Literal

from pydantic import Field

from cropline_edge.config.fields import File, Name, Section, Side


class CameraDevice(Section):
    name: Name
    kind: Literal["usb", "video", "folder"]
    source: File
    fps: float = Field(30, ge=1, le=500)
    size_px: tuple[Side, Side] = Field((640, 480), strict=False)

    @property
    def recorded(self) -> bool:
        return self.kind in ("video", "folder")

    @property
    def follows_motion(self) -> bool:
        """Its frames come steadily and say when they were exposed, as moving fruit need."""
        return True

    @property
    def frame_interval_s(self) -> float:
        """The longest time between two frames that is still healthy."""
        return 1 / self.fps


class GpioSection(Section):
    chip: File | None = None
