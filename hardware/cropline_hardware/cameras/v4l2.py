"""The parts of the kernel's video interface that OpenCV leaves out: names and control ranges."""

import errno
import fcntl
import struct
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

BY_PATH = Path("/dev/v4l/by-path")
SYSFS = Path("/sys/class/video4linux")

# From linux/videodev2.h and linux/v4l2-controls.h.
VIDIOC_QUERYCTRL, QUERY = 0xC0445624, struct.Struct("=II32siiiiI8x")
VIDIOC_S_CTRL, SETTING = 0xC008561C, struct.Struct("=Ii")
FLAG_DISABLED = 1
EXPOSURE_MANUAL = 1


class Control(IntEnum):
    AUTO_WHITE_BALANCE = 0x0098090C
    AUTOGAIN = 0x00980912
    GAIN = 0x00980913
    WHITE_BALANCE_TEMPERATURE = 0x0098091A
    EXPOSURE_AUTO = 0x009A0901
    EXPOSURE_ABSOLUTE = 0x009A0902
    EXPOSURE_AUTO_PRIORITY = 0x009A0903
    FOCUS_ABSOLUTE = 0x009A090A
    FOCUS_AUTO = 0x009A090C


class Range(NamedTuple):
    low: int
    high: int
    default: int


def control_range(device: Path, control: Control) -> Range | None:
    """Return None if the camera lacks the control."""
    try:
        reply = _ioctl(device, VIDIOC_QUERYCTRL, QUERY.pack(control, 0, b"", 0, 0, 0, 0, 0))
    except OSError as error:
        if error.errno == errno.EINVAL:
            return None
        raise
    *_, low, high, _step, default, flags = QUERY.unpack(reply)
    return None if flags & FLAG_DISABLED else Range(low, high, default)


def set_control(device: Path, control: Control, value: int) -> int:
    """Return the value that the driver chose, which is the nearest that it has."""
    return int(SETTING.unpack(_ioctl(device, VIDIOC_S_CTRL, SETTING.pack(control, value)))[1])


def usb_cameras() -> dict[Path, str]:
    """Return the model of each USB camera, by the name of the socket that it is in."""
    # index1 carries a camera's metadata. Newer systems repeat each name with "usbv2" or "usbv3".
    return {
        path: (SYSFS / path.resolve().name / "name").read_text().strip()
        for path in sorted(BY_PATH.glob("*-usb-*-video-index0"))
    }


def _ioctl(device: Path, request: int, argument: bytes) -> bytes:
    with device.open("r+b", buffering=0) as file:
        return fcntl.ioctl(file, request, argument)
