"""Builds what the config describes, from the hardware package's plain arguments."""

from functools import partial

from cropline_edge.config.schema import CameraSection, Config, PinSection
from cropline_hardware.cameras import OpenCamera
from cropline_hardware.cameras.recording import Recording, TimedPictures, video_pictures
from cropline_hardware.cameras.usb import UsbCamera
from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio import OpenGpio, Pin
from cropline_hardware.motion.setup import Encoder, MotionSetup, SetSpeed, ValveSetup
from cropline_hardware.units import MS
from cropline_models.errors import InputError
from cropline_models.pictures import list_pictures, read_picture


def motion_setup(config: Config) -> MotionSetup:
    belt = config.belt
    return MotionSetup(
        belt=Encoder(Pin(belt.encoder.pin), belt.encoder.mm_per_pulse)
        if belt.encoder
        else SetSpeed(belt.speed_mm_s, _pin(belt.running) if belt.running else None),
        valves=tuple(
            ValveSetup(
                _pin(ejector),
                open_lag_s=ejector.open_lag_ms / 1000,
                close_lag_s=ejector.close_lag_ms / 1000,
                max_on_ns=round(ejector.max_on_ms * MS),
                max_duty=ejector.max_duty,
            )
            for ejector in config.ejector
        ),
        eyes=tuple(map(_pin, config.photo_eye)),
        line_ok=_pin(config.line_ok) if config.line_ok else None,
        enable_switch=_pin(config.enable_switch) if config.enable_switch else None,
    )


def gpio_opener(config: Config) -> OpenGpio:
    from cropline_hardware.gpio.character_device import GpiodLines  # Linux only.

    return partial(GpiodLines, chip=config.gpio.chip)


def camera_opener(camera: CameraSection, start_ns: int) -> OpenCamera:
    """Recordings begin to play at `start_ns`."""
    if camera.recorded:
        return lambda: Recording(recorded_pictures(camera), start_ns)
    return partial(UsbCamera, camera.source, camera.size_px, camera.fps)


def recorded_pictures(camera: CameraSection) -> TimedPictures:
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


def _pin(section: PinSection) -> Pin:
    return Pin(section.pin, active_low=section.active == "low")
