"""Runs a camera's driver in a process of its own, which can be killed to free the device."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from typing import Any, Protocol

from cropline_hardware.cameras import Camera, Frame
from cropline_hardware.cameras.slots import Slots
from cropline_hardware.child import Child, Link
from cropline_hardware.errors import DeviceError

OPEN_WITHIN_S = 20
READ_WITHIN_S = 8
CLOSE_WITHIN_S = 0.5


class Driver(Camera, Protocol):
    def skip(self) -> None:
        """Wait for the next frame, and drop it without decoding or copying it."""


class IsolatedCamera:
    """Calls `driver`, named as "module:class", with `args` in the new process.

    Only the name crosses over, so this process never loads the driver's library. The driver fills
    a slot only when it is asked for the next picture.
    """

    def __init__(self, driver: str, *args: object) -> None:
        self.frames_to_skip = 0
        """Before each frame that is read."""
        self._pixels = os.memfd_create("frames")
        self._slots = Slots(self._pixels)
        path = f"/proc/{os.getpid()}/fd/{self._pixels}"
        try:
            self._child = Child("camera", _serve, path, driver, args)
            self._child.first_messages(OPEN_WITHIN_S)
        except BaseException:
            os.close(self._pixels)
            raise

    def read(self) -> Frame:
        link = self._child.link
        slot = self._slots.take()
        link.send((slot, self.frames_to_skip))
        match link.receive(READ_WITHIN_S):
            case [(exposed_at_ns, spread_ns, shape)]:
                return Frame(exposed_at_ns, self._slots.lend(slot, shape), spread_ns)
            case [DeviceError() as error]:
                raise error
        self.abort()
        raise DeviceError("its driver hung or crashed. Check its cable and power.")

    def abort(self) -> None:
        """End a `read` that another thread waits in, and free the device."""
        self._child.process.kill()

    def close(self) -> None:
        os.close(self._pixels)
        self._child.stop(CLOSE_WITHIN_S)


def _serve(link: Link, path: str, driver: str, args: tuple[Any, ...]) -> None:
    slots = Slots(os.open(path, os.O_RDWR))
    module, name = driver.split(":")
    with _calling_driver(OPEN_WITHIN_S):
        open_camera: Callable[..., Driver] = getattr(import_module(module), name)
        camera = open_camera(*args)
    with closing(camera):
        try:
            link.send("opened")
            while not link.closed:
                for slot, frames_to_skip in link.receive(60.0):
                    with _calling_driver(READ_WITHIN_S):
                        for _ in range(frames_to_skip):
                            camera.skip()
                        frame = camera.read()
                    assert frame, "only recordings end"
                    slots.put(slot, frame.bgr)
                    link.send((frame.exposed_at_ns, frame.spread_ns, frame.bgr.shape))
        except DeviceError as error:
            link.send(error)  # Now, since a failed camera may hang as it closes.
        finally:
            signal.alarm(READ_WITHIN_S)


@contextmanager
def _calling_driver(limit_s: int) -> Iterator[None]:
    # The kernel ends the process at the alarm, so it can't outlive a killed station while stuck.
    signal.alarm(limit_s + 1)
    yield
    signal.alarm(0)
