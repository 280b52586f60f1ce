"""Opens the cameras and the GPIO lines that the config names."""

from functools import partial

from cropline_edge.config.devices import CameraDevice, GpioSection
from cropline_hardware.cameras import OpenCamera
from cropline_hardware.cameras.recording import Recording, TimedPictures, video_pictures
from cropline_hardware.cameras.usb import UsbCamera
from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio import OpenGpio
from cropline_models.errors import InputError
from cropline_models.pictures import list_pictures, read_picture


def gpio_opener(gpio: GpioSection) -> OpenGpio:
    from cropline_hardware.gpio.character_device import GpiodLines  # Linux only.

    return partial(GpiodLines, chip=gpio.chip)


def camera_opener(camera: CameraDevice, start_ns: int) -> OpenCamera:
    """Recordings begin to play at `start_ns`."""
    if camera.recorded:
        return lambda: Recording(recorded_pictures(camera), start_ns)
    return partial(UsbCamera, camera.source, camera.size_px, camera.fps)


def recorded_pictures(camera: CameraDevice) -> TimedPictures:
    if not camera.source.exists():
        raise DeviceError(f"{camera.source} does not exist. Correct the camera's source.")
    if camera.kind == "video":
        yield from video_pictures(camera.source)
        return
    try:
        paths = list_pictures(camera.source)
        if not paths:
            raise DeviceError(f"{camera.source} holds no pictures. Correct the camera's source.")
        for number, path in enumerate(paths):
            yield number / camera.fps, read_picture(path)
    except (InputError, OSError) as error:
        raise DeviceError(str(error)) from None
