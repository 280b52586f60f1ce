"""Opens one camera outside a running station, with the lights on."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from cropline_edge.commission.by_hand import by_hand
from cropline_edge.config.schema import CameraSection, Config
from cropline_edge.station import devices
from cropline_edge.station.wiring import pin_of
from cropline_hardware.cameras import Frame
from cropline_hardware.errors import DeviceError
from cropline_hardware.motion.setup import TIMER, MotionSetup, PanelSetup
from cropline_models.errors import InputError


@contextmanager
def lit_cameras(config: Config, name: str | None) -> Iterator[dict[int, CameraSection]]:
    """Give the named camera, or all, by their places in the config."""
    chosen = {n: camera for n, camera in enumerate(config.camera) if name in (None, camera.name)}
    if not chosen:
        names = ", ".join(camera.name for camera in config.camera)
        raise InputError(f"there is no camera {name!r}. The cameras are: {names}.")
    with lights_on(config):
        yield chosen


@contextmanager
def lights_on(config: Config) -> Iterator[None]:
    if not config.lights:
        yield
        return
    done = threading.Event()
    with by_hand(
        config, MotionSetup(TIMER, panel=PanelSetup(lights=pin_of(config.lights)))
    ) as hand:
        beating = threading.Thread(target=any, args=[(done.is_set() for _ in hand.reports(1e9))])
        beating.start()
        try:
            yield
        finally:
            done.set()
            beating.join()


def frames_of(camera: CameraSection, for_s: float) -> Iterator[Frame]:
    """Yield at least one frame, and more for as long as asked."""
    try:
        with closing(devices.camera_opener(camera, time.monotonic_ns())()) as opened:
            end_s = None
            for frame in iter(opened.read, None):
                yield frame
                end_s = end_s or time.monotonic() + for_s
                if time.monotonic() >= end_s:
                    return
    except DeviceError as error:
        raise DeviceError(f"camera {camera.name!r}: {error}") from None
