"""The RTSP driver, in its own process, against GStreamer's server on loopback."""

import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from cropline_edge.config.devices import CameraDevice
from cropline_edge.station.devices import camera_opener
from cropline_hardware.cameras.rtsp import StreamClock
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS, SECOND

SERVER = ["/usr/bin/python3", "-I", Path(__file__).parents[1] / "rtsp_server.py"]


@pytest.fixture
def server():
    if not Path(SERVER[0]).exists():
        pytest.skip("there is no system Python to run an RTSP server")
    with subprocess.Popen(SERVER, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            if not (port := process.stdout.readline()):
                pytest.skip("GStreamer's RTSP server is not installed; .ci/run names its packages")
            process.port = int(port)
            yield process
        finally:
            process.kill()


def open_camera(server, password="hunter2%2F%23", **keys):
    source = f"rtsp://me:{password}@127.0.0.1:{server.port}/fruit"
    table = {"name": "top", "kind": "rtsp", "source": source, "size_px": (320, 48), "fps": 20}
    return camera_opener(CameraDevice.model_validate(table | keys), 0)()


def made_at_ns(frame):
    return MS * sum(1 << bit for bit, level in enumerate(frame.bgr[24, 4::8, 0]) if level > 127)


def test_case_11_a_frame_never_looks_newer_than_it_is_even_after_a_backlog(server):
    with closing(open_camera(server)) as camera:
        frames = [camera.read() for _ in range(3)]
        time.sleep(1.5)  # Longer than latency_ms.
        frames += [camera.read() for _ in range(40)]
    assert made_at_ns(frames[-1]) > made_at_ns(frames[0])
    for frame in frames:
        assert frame.spread_ns == 500 * MS
        assert 0 <= made_at_ns(frame) - (frame.exposed_at_ns - frame.spread_ns) < 5 * SECOND


def test_a_camera_that_falls_silent_is_an_error_without_its_password(server, capfd):
    with closing(open_camera(server)) as camera:
        server.send_signal(signal.SIGSTOP)
        with pytest.raises(DeviceError, match=r"rtsp://127\.0\.0\.1:\d+/fruit gives no picture"):
            for _ in range(1000):
                camera.read()
    assert "hunter2" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"password": "hunter2x"}, "user and password"), ({"size_px": (640, 480)}, "sends 320x48")],
)
def test_a_mistake_is_named_without_the_password(server, capfd, keys, message):
    with pytest.raises(DeviceError, match=message) as error:
        open_camera(server, **keys)
    assert "hunter2" not in str(error.value) + capfd.readouterr().err


def test_the_stream_clock_waits_out_the_opening_backlog():
    clock, caught_up_at = StreamClock(0, 2 * SECOND), None
    for stream_ns in range(50 * MS, 3 * SECOND, 50 * MS):
        due_at_ns = clock.due_at_ns(stream_ns, max(stream_ns, 2 * SECOND + stream_ns // 100))
        if clock.caught_up:
            caught_up_at = caught_up_at or stream_ns
            assert due_at_ns == stream_ns
    assert 2 * SECOND < caught_up_at < 2500 * MS


@pytest.mark.parametrize("rate", [1 - 200e-6, 1 + 200e-6])
def test_the_stream_clock_follows_a_camera_whose_clock_drifts(rate):
    clock = StreamClock(0, 0)
    for now_ns in range(SECOND, 3600 * SECOND, SECOND):
        assert clock.due_at_ns(round(now_ns * rate), now_ns) == now_ns
