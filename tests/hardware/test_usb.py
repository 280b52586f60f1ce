"""The USB driver, over a stand-in for OpenCV's capture and for the kernel's controls."""

import errno
import fcntl
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest

from cropline_hardware.cameras import v4l2
from cropline_hardware.cameras.settings import Imaging
from cropline_hardware.cameras.usb import UsbCamera
from cropline_hardware.cameras.v4l2 import Control
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS, SECOND

IMAGING = Imaging((640, 480), 30, 2000)
AUTOMATIC_FOR = {
    Control.EXPOSURE_ABSOLUTE: (Control.EXPOSURE_AUTO, 3),
    Control.WHITE_BALANCE_TEMPERATURE: (Control.AUTO_WHITE_BALANCE, 1),
    Control.FOCUS_ABSOLUTE: (Control.FOCUS_AUTO, 1),
}


class Webcam:
    """As V4L2 does, it accepts any mode and keeps its own, and refuses a value under automation."""

    def __init__(self):
        self.ranges = {
            Control.EXPOSURE_AUTO: (0, 3, 3),
            Control.EXPOSURE_AUTO_PRIORITY: (0, 1, 1),
            Control.EXPOSURE_ABSOLUTE: (3, 2047, 250),
            Control.GAIN: (0, 255, 64),
            Control.AUTO_WHITE_BALANCE: (0, 1, 1),
            Control.WHITE_BALANCE_TEMPERATURE: (2000, 6500, 4000),
            Control.FOCUS_AUTO: (0, 1, 1),
            Control.FOCUS_ABSOLUTE: (0, 250, 0),
        }
        self.values = {control: high for control, (_, high, _) in self.ranges.items()}
        self.stamp_ms = time.monotonic_ns() // MS - 4000
        self.get = {
            cv2.CAP_PROP_FRAME_WIDTH: 640,
            cv2.CAP_PROP_FRAME_HEIGHT: 480,
            cv2.CAP_PROP_FPS: 30,
            cv2.CAP_PROP_POS_MSEC: self.stamp_ms,
        }.get

    def read(self):
        return True, np.zeros((480, 640, 3), np.uint8)

    isOpened = set = release = lambda *_: True

    def ioctl(self, _file, request, argument):
        assert len(argument) == request >> 16 & 0x3FFF
        control, value = v4l2.SETTING.unpack_from(argument)
        if control not in self.ranges:
            raise OSError(errno.EINVAL, "Invalid argument")
        if request == v4l2.VIDIOC_QUERYCTRL:
            low, high, default = self.ranges[control]
            return v4l2.QUERY.pack(control, 1, b"", low, high, 1, default, 0)
        if AUTOMATIC_FOR.get(control) in self.values.items():
            raise OSError(errno.EACCES, "Permission denied")
        self.values[control] = value
        return argument


@pytest.fixture
def webcam(tmp_path, monkeypatch):
    webcam = Webcam()
    monkeypatch.setattr(
        cv2, "VideoCapture", lambda name, _: setattr(webcam, "name", name) or webcam
    )
    monkeypatch.setattr(fcntl, "ioctl", webcam.ioctl)
    monkeypatch.setattr(v4l2, "BY_PATH", tmp_path / "by-path")
    monkeypatch.setattr(v4l2, "SYSFS", tmp_path / "sys")
    webcam.socket = plug_in(tmp_path, "video0", 1)
    return webcam


def plug_in(dev, node, socket, model="C270"):
    for path in dev / node, dev / "sys" / node / "name":
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(model + "\n")
    by_path = dev / f"by-path/platform-xhci-hcd.0-usb-0:{socket}:1.0-video-index0"
    twin = by_path.with_name(by_path.name.replace("-usb-", "-usbv2-"))
    for link in by_path, twin, dev / f"by-id/usb-{model}-video-index0":
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(dev / node)
    return by_path


def test_by_default_nothing_is_automatic_or_left_as_another_program_set_it(webcam):
    UsbCamera(webcam.socket, IMAGING, None)
    assert list(webcam.values.values()) == [1, 0, 20, 64, 0, 4000, 0, 0]


def test_configured_values_reach_the_camera(webcam):
    UsbCamera(webcam.socket, Imaging((640, 480), 30, 5000, gain=10, focus=35), 5600)
    assert list(webcam.values.values()) == [1, 0, 50, 10, 0, 5600, 0, 35]


def test_a_frame_has_the_drivers_time_and_allows_for_the_cameras_delay(webcam):
    frame = UsbCamera(webcam.socket, IMAGING, None).read()
    assert frame.exposed_at_ns == (webcam.stamp_ms - 1) * MS
    assert frame.spread_ns == MS + round(2 * SECOND / 30)


def test_a_picture_that_opencv_gives_as_one_row_gets_its_shape(webcam):
    webcam.read = lambda: (True, np.zeros((1, 480 * 640 * 3), np.uint8))
    assert UsbCamera(webcam.socket, IMAGING, None).read().bgr.shape == (480, 640, 3)


@pytest.mark.parametrize(
    ("changes", "lacks", "message"),
    [
        ({"size_px": (1280, 720)}, None, "offers 640x480 at 30"),
        ({"fps": 60}, None, "offers 640x480 at 30"),
        ({"exposure_us": 100}, None, "exposure_us from 300 to 204700"),
        ({"gain": 300}, None, "gain from 0 to 255"),
        ({"focus": 10}, Control.FOCUS_ABSOLUTE, "has no focus setting"),
        ({}, Control.EXPOSURE_ABSOLUTE, "has no manual exposure"),
        ({}, Control.AUTO_WHITE_BALANCE, "refuses manual settings"),
    ],
)
def test_what_the_camera_cannot_do_is_refused(webcam, changes, lacks, message):
    webcam.ranges.pop(lacks, None)
    with pytest.raises(DeviceError, match=message):
        UsbCamera(webcam.socket, replace(IMAGING, **changes), None)


def test_case_10_a_socket_keeps_its_role_when_the_numbers_swap(webcam, tmp_path):
    for first, second in ("video0", "video2"), ("video2", "video0"):
        socket = plug_in(tmp_path, first, 1)
        plug_in(tmp_path, second, 2)
        UsbCamera(socket, IMAGING, None)
        assert webcam.name == str(tmp_path / first)


@pytest.mark.parametrize("name", ["video0", "by-id/usb-C270-video-index0"])
def test_case_10_a_name_that_could_swap_is_refused_once_there_is_a_second_camera(
    webcam, tmp_path, name
):
    UsbCamera(tmp_path / name, IMAGING, None)
    plug_in(tmp_path, "video2", 2)
    with pytest.raises(DeviceError, match=r'Use source = ".*by-path/.*-usb-0:[12]:'):
        UsbCamera(tmp_path / name, IMAGING, None)
