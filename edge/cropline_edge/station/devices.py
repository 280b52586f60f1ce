"""Opens the cameras and the GPIO lines that the config names."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from cropline_edge.config.devices import CameraDevice, GpioSection
from cropline_hardware.cameras import OpenCamera
from cropline_hardware.cameras.health import CameraHealth
from cropline_hardware.cameras.isolated import IsolatedCamera
from cropline_hardware.cameras.multiplexer import MultiplexedCamera
from cropline_hardware.cameras.reader import CameraReader
from cropline_hardware.cameras.recording import Recording, TimedPictures, video_pictures
from cropline_hardware.cameras.settings import Imaging
from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio import OpenGpio
from cropline_hardware.gpio.rpi_gpio import RpiGpioLines
from cropline_models.errors import InputError
from cropline_models.pictures import list_pictures, read_picture

CSI = "cropline_hardware.cameras.csi:CsiCamera"
SWITCHED_CSI = "cropline_hardware.cameras.csi:SwitchedCsiCamera"
USB = "cropline_hardware.cameras.usb:UsbCamera"
RTSP = "cropline_hardware.cameras.rtsp:RtspCamera"


def gpio_opener(gpio: GpioSection) -> OpenGpio:
    if gpio.backend == "rpi-gpio":
        return RpiGpioLines
    from cropline_hardware.gpio.character_device import GpiodLines  # Linux only.

    return partial(GpiodLines, chip=gpio.chip)


def camera_opener(camera: CameraDevice, start_ns: int) -> OpenCamera:
    """Recordings begin to play at `start_ns`. A live camera gets a process of its own."""
    if camera.recorded:
        return lambda: Recording(recorded_pictures(camera), start_ns)
    if camera.kind == "rtsp":
        return partial(IsolatedCamera, RTSP, camera.source, camera.size_px, camera.latency_ms)
    imaging = Imaging(camera.size_px, camera.fps, camera.exposure_us, camera.gain, camera.focus)
    if camera.kind == "usb":
        return partial(IsolatedCamera, USB, camera.source, imaging, camera.white_balance_k)
    if camera.multiplexed:
        return partial(MultiplexedCamera, SWITCHED_CSI, camera.source, imaging, camera.colour_gains)
    return partial(IsolatedCamera, CSI, camera.source, imaging, camera.colour_gains)


@contextmanager
def opened_cameras(
    cameras: Sequence[CameraDevice], openers: Sequence[OpenCamera]
) -> Iterator[list[CameraReader]]:
    """Open all at once, since each may take seconds."""
    with ExitStack() as stack:

        def opened(camera: CameraDevice, open_camera: OpenCamera) -> CameraReader:
            try:
                return stack.enter_context(closing(CameraReader(open_camera)))
            except DeviceError as error:
                raise DeviceError(f"camera {camera.name!r}: {error}") from None

        with ThreadPoolExecutor(len(cameras)) as pool:
            readers = list(pool.map(opened, cameras, openers))
        yield readers


def camera_health(camera: CameraDevice, now_ns: int) -> CameraHealth:
    # A sensor's noise makes every frame differ, but compressed video repeats a still scene exactly.
    return CameraHealth(1 / camera.frame_interval_s, camera.kind in ("csi", "usb"), now_ns)


def recorded_pictures(camera: CameraDevice) -> TimedPictures:
    source = camera.source
    assert isinstance(source, Path)
    if not source.exists():
        raise DeviceError(f"{source} does not exist. Correct the camera's source.")
    if camera.kind == "video":
        yield from video_pictures(source)
        return
    try:
        paths = list_pictures(source)
        if not paths:
            raise DeviceError(f"{source} holds no pictures. Correct the camera's source.")
        for number, path in enumerate(paths):
            yield number / camera.fps, read_picture(path)
    except (InputError, OSError) as error:
        raise DeviceError(str(error)) from None
