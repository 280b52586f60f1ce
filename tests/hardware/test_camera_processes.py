"""Drivers in real processes: hung, crashed, unplugged, orphaned and taking turns."""

import itertools
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

import stand_in_drivers
from cropline_hardware.cameras import Frame, isolated
from cropline_hardware.cameras.isolated import IsolatedCamera
from cropline_hardware.cameras.multiplexer import MultiplexedCamera, Turns
from cropline_hardware.cameras.reader import CameraReader
from cropline_hardware.errors import DeviceError
from stand_in_drivers import picture
from waiting import wait_for

STREAMING = "stand_in_drivers:Streaming"


@pytest.fixture
def device(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(stand_in_drivers.__file__).parent), prepend=":")
    (tmp_path / "device").touch()
    return tmp_path / "device"


@pytest.fixture
def reader(device):
    with closing(CameraReader(partial(IsolatedCamera, STREAMING, device))) as reader:
        yield reader


def next_of(reader, kind, reopening=False):
    def look():
        found = [each for each in reader.take() if isinstance(each, kind)]
        if reopening and not found:
            reader.reopen()
        return found

    return wait_for(look)[-1]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def hang(reader, device):
    pid = next_of(reader, Frame).spread_ns
    device.write_text("hang")
    wait_for(device.with_suffix(".hung").exists)
    reader.take()
    return pid


def test_frames_arrive_whole_and_are_never_overwritten(device):
    with closing(IsolatedCamera(STREAMING, device)) as camera:
        frames = [camera.read() for _ in range(5)]
    assert [frame.exposed_at_ns for frame in frames] == [1, 2, 3, 4, 5]
    assert all(np.array_equal(f.bgr, picture(f.exposed_at_ns)[:, ::-1]) for f in frames)
    assert is_gone(frames[0].spread_ns)


def test_a_frames_memory_is_used_again_only_when_no_part_of_it_is_held(device):
    with closing(IsolatedCamera(STREAMING, device)) as camera:
        corner = camera.read().bgr[:9, :9]
        assert len({camera.read().bgr.ctypes.data for _ in range(5)}) == 1
    assert np.array_equal(corner, picture(1)[:, ::-1][:9, :9])


def test_the_driver_skips_frames_for_as_long_as_it_is_told_to(reader):
    def steps():
        frames = []
        wait_for(lambda: frames.extend(reader.take()) or len(frames) > 1)
        return {b.exposed_at_ns - a.exposed_at_ns for a, b in itertools.pairwise(frames)}

    for reader.frames_to_skip in 2, 0:
        assert wait_for(lambda: steps() == {reader.frames_to_skip + 1})


def test_a_camera_that_cannot_open_stops_the_start_and_leaks_nothing(device):
    before = psutil.Process().num_fds()
    with pytest.raises(DeviceError, match="not plugged in"):
        CameraReader(partial(IsolatedCamera, STREAMING, device.with_name("absent")))
    assert psutil.Process().num_fds() <= before


def test_a_driver_stuck_holding_the_device_is_killed_and_the_camera_reopened(reader, device):
    stuck = hang(reader, device)
    device.write_text("")
    assert next_of(reader, Frame, reopening=True).spread_ns != stuck
    wait_for(lambda: is_gone(stuck))


def test_a_hung_camera_does_not_hold_up_closing(reader, device):
    stuck = hang(reader, device)
    reader.close()
    wait_for(lambda: is_gone(stuck), isolated.READ_WITHIN_S / 2)


def test_a_crashed_driver_is_reported_and_replaced(reader, device):
    device.write_text("crash")
    assert "crashed" in str(next_of(reader, DeviceError))
    device.write_text("")
    assert next_of(reader, Frame, reopening=True)


def test_an_unplugged_camera_is_reported_and_works_when_plugged_in_again(reader, device):
    device.unlink()
    assert "no picture" in str(next_of(reader, DeviceError))
    assert "not plugged in" in str(next_of(reader, DeviceError, reopening=True))
    device.touch()
    assert next_of(reader, Frame, reopening=True)
    assert not reader.ended


def test_a_camera_that_is_slow_to_open_is_left_to_finish(reader, device):
    device.write_text("open slowly")
    wait_for(lambda: reader.reopen() or device.with_suffix(".opening").exists())
    reader.take()
    opening = {child.pid for child in psutil.Process().children()}
    reader.reopen()
    device.write_text("")
    assert next_of(reader, Frame).spread_ns in opening


def test_a_stuck_driver_does_not_outlive_a_killed_station(device):
    device.with_name("impatient.py").write_text(
        "import sys\n"
        "from stand_in_drivers import Streaming\n"
        "sys.modules['cropline_hardware.cameras.isolated'].READ_WITHIN_S = 1\n"
    )
    station = (
        "import os, pathlib\n"
        "from cropline_hardware.cameras.isolated import IsolatedCamera\n"
        "os.environ['PYTHONPATH'] += ':.'\n"
        "camera = IsolatedCamera('impatient:Streaming', pathlib.Path('device'))\n"
        "print(camera.read().spread_ns, flush=True)\n"
        "while True: camera.read()\n"
    )
    command = [sys.executable, "-c", station]
    with subprocess.Popen(command, cwd=device.parent, stdout=subprocess.PIPE) as process:
        driver = int(process.stdout.readline())
        device.write_text("hang")
        wait_for(device.with_suffix(".hung").exists)
        process.kill()
    assert wait_for(lambda: is_gone(driver))


def test_multiplexed_cameras_take_turns_and_each_keeps_its_own_picture(device):
    with ExitStack() as stack:
        openers = [
            partial(MultiplexedCamera, "stand_in_drivers:Switched", device, n) for n in range(3)
        ]
        readers = [stack.enter_context(closing(CameraReader(each))) for each in openers]
        taken = [[] for _ in readers]

        def enough():
            for frames, reader in zip(taken, readers, strict=True):
                frames += reader.take()
            return min(map(len, taken)) >= 5

        wait_for(enough)
    for number, frames in enumerate(taken):
        assert all(isinstance(frame, Frame) for frame in frames)
        assert all(np.array_equal(frame.bgr, picture(number)) for frame in frames)


def test_turns_come_in_order_of_arrival():
    turns, served, threads = Turns(), [], []

    def wait(number):
        with turns.turn():
            served.append(number)

    with turns.turn():
        for number in range(4):
            threads.append(threading.Thread(target=wait, args=(number,)))
            threads[-1].start()
            wait_for(lambda: len(turns._queue) == len(threads) + 1)
    wait(4)
    assert served == [0, 1, 2, 3, 4]
