import threading
import time
from contextlib import closing

import cv2
import pytest

from cropline_hardware.cameras import Frame
from cropline_hardware.cameras.health import CameraHealth
from cropline_hardware.cameras.reader import CameraReader
from cropline_hardware.cameras.recording import Recording, video_pictures
from cropline_hardware.units import MS, SECOND
from stand_in_drivers import picture
from waiting import wait_for


@pytest.mark.parametrize(
    ("frame", "symptom"),
    [
        (Frame(10 * SECOND + 1, picture(0)), "repeats"),
        (Frame(10 * SECOND, picture(1)), "repeats"),
        (Frame(10 * SECOND + 1, picture(1) // 40), "black"),
    ],
)
def test_a_bad_frame_is_not_used_and_soon_means_blindness(frame, symptom):
    health = CameraHealth(30, live=True, now_ns=10 * SECOND)
    assert health.usable(Frame(10 * SECOND, picture(0)), 10 * SECOND)
    assert not health.usable(frame, 10 * SECOND + 33 * MS)
    assert health.blindness(10 * SECOND + 400 * MS) is None
    assert symptom in health.blindness(11 * SECOND)
    assert [health.reopen_due(s * SECOND) for s in (11, 12, 15)] == [True, False, True]


def test_a_recording_may_repeat_itself():
    health = CameraHealth(30, live=False, now_ns=0)
    assert all(health.usable(Frame(n * MS, picture(0)), n * MS) for n in (1, 34))


def test_a_hung_camera_is_left_behind_and_replaced():
    release, opened = threading.Event(), []

    class HangsWhenFirst:
        def __init__(self):
            opened.append(self)

        def read(self):
            release.wait(None if self is opened[0] else 0.01)
            return Frame(opened.index(self), picture(0))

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
        writer.write(picture(seed))
    writer.release()
    start_ns = time.monotonic_ns()
    with closing(Recording(video_pictures(path), start_ns)) as camera:
        frames = list(iter(camera.read, None))
    assert [(frame.exposed_at_ns - start_ns) / MS for frame in frames] == [0, 20, 40, 60]
