"""Cameras run free, and stamp each frame with its exposure time on the monotonic clock."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:  # Reading a config, as switching the outputs off does, needn't wait for numpy.
    import numpy as np
    from numpy.typing import NDArray


class Frame(NamedTuple):
    exposed_at_ns: int  # The middle of the exposure.
    bgr: "NDArray[np.uint8]"  # Height x width x 3. The camera never writes to it again.
    spread_ns: int = 0  # No row was exposed earlier than this before `exposed_at_ns`.


class Camera(Protocol):
    def read(self) -> Frame | None:
        """Wait for the next frame. None ends a recording; a failure raises `DeviceError`."""

    def close(self) -> None: ...


OpenCamera = Callable[[], Camera]
