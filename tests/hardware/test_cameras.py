import threading
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from cropline_hardware.cameras import Frame, usb
from cropline_hardware.cameras.health import CameraHealth
from cropline_hardware.cameras.reader import CameraReader
from cropline_hardware.cameras.recording import Recording, video_pictures
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS, SECOND
from waiting import wait_for


def noise(seed):
    return np.random.default_rng(seed).integers(0, 255, (48, 64, 3), np.uint8)


@pytest.mark.parametrize(
    ("frame", "symptom"),
    [
        (Frame(10 * SECOND + 1, noise(0)), "repeats"),
        (Frame(10 * SECOND, noise(1)), "repeats"),
        (Frame(10 * SECOND + 1, noise(1) // 40), "black"),
    ],
)
def test_a_bad_frame_is_not_used_and_soon_means_blindness(frame, symptom):
    health = CameraHealth(30, live=True, now_ns=10 * SECOND)
    assert health.usable(Frame(10 * SECOND, noise(0)), 10 * SECOND)
    assert not health.usable(frame, 10 * SECOND + 33 * MS)
    assert health.blindness(10 * SECOND + 400 * MS) is None
    assert symptom in health.blindness(11 * SECOND)
    assert [health.reopen_due(s * SECOND) for s in (11, 12, 15)] == [True, False, True]


def test_a_recording_may_repeat_itself():
    health = CameraHealth(30, live=False, now_ns=0)
    assert all(health.usable(Frame(n * MS, noise(0)), n * MS) for n in (1, 34))


def test_a_hung_camera_is_left_behind_and_replaced():
    release, opened = threading.Event(), []

    class HangsWhenFirst:
        def __init__(self):
            opened.append(self)

        def read(self):
            release.wait(None if self is opened[0] else 0.01)
            return Frame(opened.index(self), noise(0))

        def close(self):
            self.closed = True

    with closing(CameraReader(HangsWhenFirst)) as reader:
        assert reader.take() == []
        reader.reopen()
        frames = wait_for(reader.take)
        release.set()
        wait_for(lambda: hasattr(opened[0], "closed"))
        assert {frame.exposed_at_ns for frame in frames + reader.take()} == {1}


def test_a_video_plays_with_its_own_times(tmp_path):
    path = tmp_path / "belt é.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 50, (64, 48))
    for seed in range(4):
        writer.write(noise(seed))
    writer.release()
    start_ns = time.monotonic_ns()
    with closing(Recording(video_pictures(path), start_ns)) as camera:
        frames = list(iter(camera.read, None))
    assert [(frame.exposed_at_ns - start_ns) / MS for frame in frames] == [0, 20, 40, 60]


class StubCapture:
    """What V4L2 does: it accepts any setting and keeps its own."""

    def __init__(self, *_):
        self.values = {
            cv2.CAP_PROP_FRAME_WIDTH: 640,
            cv2.CAP_PROP_FRAME_HEIGHT: 480,
            cv2.CAP_PROP_FPS: 30,
            cv2.CAP_PROP_POS_MSEC: time.monotonic_ns() // MS - 4000,
        }
        self.get = self.values.get

    def read(self):
        return True, noise(0)

    isOpened = set = release = lambda *_: True


def test_a_usb_frame_has_the_drivers_time_and_another_mode_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", StubCapture)
    frame = usb.UsbCamera(tmp_path, (640, 480), 30).read()
    assert frame.exposed_at_ns <= time.monotonic_ns() - 4 * SECOND
    for size_px, fps in ((1280, 720), 30), ((640, 480), 60):
        with pytest.raises(DeviceError, match="offers 640x480 at 30"):
            usb.UsbCamera(tmp_path, size_px, fps)
