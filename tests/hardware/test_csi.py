"""The picamera2 driver against the real package's signatures. No camera is involved."""

import importlib
import sys
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import MagicMock, create_autospec, patch

import numpy as np
import pytest

from cropline_hardware.cameras import discover
from cropline_hardware.cameras.csi import CsiCamera, SwitchedCsiCamera
from cropline_hardware.cameras.settings import Imaging
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS, SECOND
from gpio_benches import pi_library

LEFT, RIGHT = (f"/base/axi/pcie@120000/rp1/i2c@{port}/imx708@1a" for port in (88000, 80000))
ONLY_ON_A_PI = (
    "libcamera pykms kms videodev2 prctl piexif simplejpeg pidng pidng.camdefs pidng.core"
)
IMAGING, GAINS = Imaging((640, 480), 60, 2000), (2.0, 1.7)
CONTROLS = "ExposureTime AnalogueGain FrameDurationLimits AwbEnable ColourGains AfMode LensPosition"


@pytest.fixture(scope="module")
def real():
    absent = {name: MagicMock() for name in [*ONLY_ON_A_PI.split(), "PIL", "av", "tqdm"]}
    path = [str(pi_library("picamera2").parent), *sys.path]
    with patch.dict(sys.modules, absent), patch.object(sys, "path", path):
        package = importlib.import_module("picamera2")
        return SimpleNamespace(
            Picamera2=package.Picamera2, Request=package.CompletedRequest, Controls=package.Controls
        )


@pytest.fixture
def pi(real, monkeypatch):
    Picamera2 = create_autospec(real.Picamera2)
    camera, request = Picamera2.return_value, create_autospec(real.Request, instance=True)
    pi = SimpleNamespace(Picamera2=Picamera2, camera=camera, ids=[LEFT, RIGHT], limits={})
    Picamera2.global_camera_info.side_effect = lambda: [
        {"Id": each, "Model": "imx708", "Num": 7} for each in pi.ids
    ]
    camera.camera_controls = camera.camera_ctrl_info = dict.fromkeys(CONTROLS.split(), (0, 15, 1))
    camera.create_video_configuration.side_effect = lambda **config: config
    camera.camera_configuration.side_effect = lambda: pi.config

    def configure(config):
        pi.config, pi.controls = config, real.Controls(camera, config["controls"]).make_dict()

    def metadata(wait=None):
        frame_us = pi.controls["FrameDurationLimits"][0]
        return pi.controls | {"FrameDuration": frame_us, "SensorTimestamp": SECOND} | pi.limits

    camera.configure.side_effect = configure
    camera.capture_metadata.side_effect = request.get_metadata.side_effect = metadata
    request.make_array.side_effect = lambda _: np.full((480, 640, 3), 9, np.uint8)
    camera.captured_request.side_effect = lambda wait: nullcontext(request)
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    monkeypatch.setenv("LIBCAMERA_LOG_LEVELS", "*:WARN")
    return pi


def calls(pi):
    return [name for name, *_ in pi.camera.method_calls]


def test_a_skipped_frame_is_waited_for_but_not_copied(pi):
    camera = CsiCamera(LEFT, IMAGING, GAINS)
    pi.camera.reset_mock()
    camera.skip()
    assert calls(pi) == ["capture_metadata"]


def test_case_10_each_camera_keeps_its_role_in_any_order(pi):
    for pi.ids in [LEFT, RIGHT], [RIGHT, LEFT], ["/base/usb-camera", LEFT, RIGHT]:
        for camera_id in LEFT, RIGHT:
            CsiCamera(camera_id, IMAGING, GAINS)
            assert pi.ids[pi.Picamera2.call_args.args[0]] == camera_id


def test_a_missing_camera_is_never_replaced_by_another(pi):
    pi.ids = [RIGHT]
    with pytest.raises(DeviceError, match=f"is not attached. Attached: {RIGHT}"):
        CsiCamera(LEFT, IMAGING, GAINS)
    pi.Picamera2.assert_not_called()


def test_nothing_is_automatic_from_before_the_start(pi):
    CsiCamera(LEFT, IMAGING, GAINS)
    assert calls(pi).index("configure") < calls(pi).index("start")
    assert pi.config["main"] == {"size": (640, 480), "format": "RGB888"}
    assert pi.controls == {
        "ExposureTime": 2000,
        "AnalogueGain": 2.0,
        "FrameDurationLimits": (16667, 16667),
        "AwbEnable": False,
        "ColourGains": GAINS,
        "AfMode": 0,
        "LensPosition": 3.0,
    }


def test_a_monochrome_camera_without_a_focus_motor_works_unless_focus_is_set(pi):
    for name in CONTROLS.split()[3:]:
        del pi.camera.camera_controls[name]
    assert CsiCamera(LEFT, IMAGING, GAINS).read().bgr.shape == (480, 640, 3)
    with pytest.raises(DeviceError, match="no focus motor"):
        CsiCamera(LEFT, Imaging((640, 480), 60, 2000, focus=2), GAINS)


def test_a_frames_spread_reaches_back_to_the_start_of_its_exposure(pi):
    frame = CsiCamera(LEFT, IMAGING, GAINS).read()
    assert frame.exposed_at_ns == SECOND - 1 * MS
    assert SECOND - 4 * MS < frame.exposed_at_ns - frame.spread_ns <= SECOND - 2 * MS


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"FrameDuration": 33333}, "fps = 30.0003, not 60"),
        ({"AnalogueGain": 1.0}, "gain = 1, not 2"),
        ({"ExposureTime": 1000}, "exposure_us = 1000, not 2000"),
    ],
)
def test_a_setting_that_the_sensor_limits_is_refused(pi, limits, message):
    pi.limits = limits
    with pytest.raises(DeviceError, match=message):
        CsiCamera(LEFT, IMAGING, GAINS)
    assert calls(pi)[-1] == "close"


def test_a_timed_out_capture_is_cancelled_before_closing(pi):
    camera = CsiCamera(LEFT, IMAGING, GAINS)
    pi.camera.captured_request.side_effect = TimeoutError
    with pytest.raises(DeviceError, match="ribbon cable"):
        camera.read()
    camera.close()
    assert calls(pi)[-2:] == ["cancel_all_and_flush", "close"]


def test_a_busy_camera_is_explained(pi):
    pi.Picamera2.side_effect = RuntimeError("Camera __init__ sequence did not complete.")
    with pytest.raises(DeviceError, match="in use by another program"):
        CsiCamera(LEFT, IMAGING, GAINS)


def test_a_multiplexed_camera_is_closed_between_its_frames(pi):
    camera = SwitchedCsiCamera(LEFT, IMAGING, GAINS)
    assert [camera.read().exposed_at_ns for _ in range(2)] == [SECOND - MS] * 2
    assert [name for name in calls(pi) if name in ("start", "close")] == ["start", "close"] * 3


def test_discovery_gives_the_ids_and_leaves_usb_cameras_to_their_paths(tmp_path, monkeypatch):
    cameras = [{"Id": LEFT, "Model": "imx708"}, {"Id": "/base/usb@1-046d:0825", "Model": "C270"}]
    (tmp_path / "picamera2.py").write_text(
        f"class Picamera2:\n    global_camera_info = lambda: {cameras}"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(discover, "usb_cameras", lambda: {tmp_path: "C270"})
    assert discover.attached_cameras() == [("csi", LEFT, "imx708"), ("usb", str(tmp_path), "C270")]
