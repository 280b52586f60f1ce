"""The keys that choose a camera, and the driver that each kind gets."""

import re
from pathlib import Path

import pytest

import rigs
from cropline_edge.config.devices import CameraDevice, GpioSection
from cropline_edge.station.devices import camera_health, camera_opener
from cropline_hardware.cameras import Frame
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS, SECOND
from cropline_models.errors import InputError
from stand_in_drivers import picture

CSI = {"kind": "csi", "source": "/base/soc/i2c0mux/i2c@1/imx219@10"}
RTSP = {"kind": "rtsp", "source": "rtsp://me:hunter2@127.0.0.1/1?channel=2&password=hunter2"}
USB = {"kind": "usb", "source": "by-path/absent"}


def camera(keys):
    return CameraDevice.model_validate({"name": "top"} | keys, context=Path("/line"))


def test_a_source_has_the_type_of_its_kind():
    assert camera(USB).source == Path("/line/by-path/absent")
    assert camera(CSI).source == CSI["source"]
    assert camera(RTSP).source.url == RTSP["source"]


def test_an_address_prints_without_its_password():
    device = camera(RTSP)
    assert f"{device.source}" == "rtsp://127.0.0.1/1?channel=2&password=***"
    assert "hunter2" not in repr(device) + device.model_dump_json()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (CSI | {"source": "0"}, "number can change"),
        (CSI | {"source": 0}, "in quotes"),
        (CSI | {"gain": 0}, "Use 1 or more"),
        (CSI | {"colour_gains": [0, 1]}, "greater than 0"),
        (CSI | {"white_balance_k": 5000}, "white_balance_k is for usb cameras, not csi"),
        (USB | {"exposure_us": 0}, "greater than or equal to 1"),
        (USB | {"exposure_us": 40_000}, "longer than a frame"),
        (USB | {"multiplexed": True}, "multiplexed is for csi"),
        (RTSP | {"exposure_us": 500}, "exposure_us is for csi and usb"),
        (RTSP | {"kind": "usb"}, 'needs kind = "rtsp"'),
        (RTSP | {"kind": "rtps"}, "'rtsp'"),
        (RTSP | {"source": "http://me:hunter2@127.0.0.1"}, "write it as rtsp://"),
        (RTSP | {"source": "rtsp://me:hunter2/x@127.0.0.1"}, "%2F"),
        (RTSP | {"source": "rtsp://me:1#hunter2@127.0.0.1"}, "%23"),
    ],
)
def test_a_mistake_is_named_without_a_password(keys, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        rigs.config({f"camera.0.{key}": value for key, value in keys.items()})
    assert "hunter2" not in str(error.value)


def test_only_gpiod_takes_a_chip():
    with pytest.raises(ValueError, match="Remove one"):
        GpioSection(backend="rpi-gpio", chip=Path("chip"))


def test_only_a_steady_camera_with_exposure_times_follows_motion():
    kinds = USB, CSI, CSI | {"multiplexed": True}, RTSP
    assert [camera(keys).follows_motion for keys in kinds] == [True, True, False, False]


def test_a_multiplexed_camera_is_not_blind_between_its_turns():
    device = camera(CSI | {"multiplexed": True})
    health = camera_health(device, 0)
    assert device.frame_interval_s > 4
    assert health.blindness(round(device.frame_interval_s * SECOND)) is None


@pytest.mark.parametrize(("keys", "usable"), [(RTSP, True), (USB, False), (CSI, False)])
def test_only_compressed_video_may_repeat_a_still_scene(keys, usable):
    health = camera_health(camera(keys), 0)
    assert [health.usable(Frame(n * MS, picture(0)), n * MS) for n in (1, 2)] == [True, usable]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (USB, "is not plugged in"),
        (CSI | {"source": "/base/absent"}, "apt install python3-picamera2|is not attached"),
        (CSI | {"source": "/base/absent", "multiplexed": True}, "picamera2|is not attached"),
    ],
)
def test_an_absent_camera_is_an_error_from_its_own_driver(keys, message):
    with pytest.raises(DeviceError, match=message):
        camera_opener(camera(keys), 0)()
