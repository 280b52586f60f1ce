"""Lists the cameras attached to this computer, under the names that a config should use."""

from typing import Literal, NamedTuple

from cropline_hardware.cameras.csi import csi_cameras
from cropline_hardware.cameras.v4l2 import usb_cameras
from cropline_hardware.child import Child, Link


class Attached(NamedTuple):
    kind: Literal["csi", "usb"]
    source: str
    description: str


def attached_cameras() -> list[Attached]:
    """Without picamera2 there are no CSI cameras. If it hangs or crashes, raise `DeviceError`."""
    child = Child("picamera2", _list_csi_cameras)
    csi: list[Attached] = child.first_messages()[0]
    child.stop()
    return csi + [Attached("usb", str(path), model) for path, model in usb_cameras().items()]


def _list_csi_cameras(link: Link) -> None:
    try:
        cameras = csi_cameras()
    except ImportError:
        cameras = []
    # libcamera lists USB cameras too.
    link.send([Attached("csi", c["Id"], c["Model"]) for c in cameras if "/usb" not in c["Id"]])
