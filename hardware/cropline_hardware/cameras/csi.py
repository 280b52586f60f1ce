"""Raspberry Pi cameras on a CSI port, through picamera2."""

import math
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from cropline_hardware.cameras import Frame
from cropline_hardware.cameras.settings import SETTLE_WITHIN_FRAMES, Imaging
from cropline_hardware.errors import DeviceError
from cropline_hardware.units import MS

DEFAULT_GAIN = 2.0
DEFAULT_FOCUS_DIOPTRES = 3.0
AF_MANUAL = 0  # libcamera's controls.AfModeEnum.Manual
FRAME_WITHIN_S = 3.0
STAMP_ERROR_NS = 1 * MS  # The kernel stamps a frame in an interrupt, slightly late.


def csi_cameras() -> list[dict[str, Any]]:
    """Return picamera2's list, in which a camera's place is its number."""
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:WARN")
    from picamera2 import Picamera2

    return list(Picamera2.global_camera_info())


class CsiCamera:
    def __init__(self, camera_id: str, imaging: Imaging, colour_gains: tuple[float, float]) -> None:
        self._id = camera_id
        number = _number_of(camera_id)
        from picamera2 import Picamera2

        with self._explained():
            self._camera = Picamera2(number)
            try:
                self._start(imaging, colour_gains)
            except BaseException:
                self.close()
                raise

    def read(self) -> Frame:
        with self._explained(), self._camera.captured_request(wait=FRAME_WITHIN_S) as request:
            metadata, bgr = request.get_metadata(), request.make_array("main")
        # The stamp marks the end of the first row's exposure. No row began before that one.
        half_ns = metadata["ExposureTime"] * 1000 // 2
        return Frame(metadata["SensorTimestamp"] - half_ns, bgr, half_ns + STAMP_ERROR_NS)

    def skip(self) -> None:
        with self._explained():
            self._camera.capture_metadata(wait=FRAME_WITHIN_S)

    def close(self) -> None:
        # A capture that timed out stays queued, and stopping would wait behind it for ever.
        self._camera.cancel_all_and_flush()
        self._camera.close()

    def _start(self, imaging: Imaging, colour_gains: tuple[float, float]) -> None:
        camera = self._camera
        controls = self._controls(imaging, colour_gains)
        # In memory, "RGB888" is blue, green, red.
        main = {"size": imaging.size_px, "format": "RGB888"}
        camera.configure(camera.create_video_configuration(main=main, controls=controls))
        width_px, height_px = camera.camera_configuration()["main"]["size"]
        if (width_px, height_px) != imaging.size_px:
            raise DeviceError(
                f"{self._id} offers {width_px}x{height_px} instead. Change size_px in the config."
            )
        if "LensPosition" in controls:
            low, high, _ = camera.camera_controls["LensPosition"]
            if not low <= controls["LensPosition"] <= high:
                raise DeviceError(f"{self._id} takes a focus from {low:g} to {high:g}. Change it.")
        camera.start()
        self._await_settings(imaging, controls["AnalogueGain"])

    def _controls(self, imaging: Imaging, colour_gains: tuple[float, float]) -> dict[str, Any]:
        offered, frame_us = self._camera.camera_controls, round(1_000_000 / imaging.fps)
        controls: dict[str, Any] = {
            "ExposureTime": imaging.exposure_us,
            "AnalogueGain": imaging.gain or DEFAULT_GAIN,
            "FrameDurationLimits": (frame_us, frame_us),
        }
        if "ColourGains" in offered:  # A monochrome sensor has none.
            controls |= {"AwbEnable": False, "ColourGains": colour_gains}
        if "LensPosition" in offered:
            focus = DEFAULT_FOCUS_DIOPTRES if imaging.focus is None else imaging.focus
            controls |= {"AfMode": AF_MANUAL, "LensPosition": focus}
        elif imaging.focus is not None:
            raise DeviceError(f"{self._id} has no focus motor. Remove focus, and turn the lens.")
        return controls

    def _await_settings(self, imaging: Imaging, gain: float) -> None:
        """libcamera silently limits what the sensor can't do; only the metadata tell."""
        for _ in range(SETTLE_WITHIN_FRAMES):
            given = self._camera.capture_metadata(wait=FRAME_WITHIN_S)
            # A sensor exposes for a whole number of rows, and has steps of gain.
            unmet = [
                f"{key} = {got:g}, not {asked:g}"
                for key, got, asked, slack in (
                    ("exposure_us", given["ExposureTime"], imaging.exposure_us, 50),
                    ("gain", given["AnalogueGain"], gain, 0.1),
                    ("fps", 1_000_000 / given["FrameDuration"], imaging.fps, 0),
                )
                if not math.isclose(got, asked, rel_tol=0.05, abs_tol=slack)
            ]
            if not unmet:
                return
        raise DeviceError(f"{self._id} gives {' and '.join(unmet)}. Change that in the config.")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise DeviceError(f"{self._id} gives no picture. Check its ribbon cable.") from None
        except (RuntimeError, OSError) as error:
            raise DeviceError(
                f"can't use {self._id}: {error.__cause__ or error}. Is it in use by another "
                "program, or on a multiplexer board without multiplexed = true?"
            ) from None


class SwitchedCsiCamera:
    """Opens the camera for each frame: merely stopping it would keep a multiplexer busy."""

    def __init__(self, camera_id: str, imaging: Imaging, colour_gains: tuple[float, float]) -> None:
        self._args = camera_id, imaging, colour_gains
        CsiCamera(*self._args).close()

    def read(self) -> Frame:
        with closing(CsiCamera(*self._args)) as camera:
            return camera.read()

    def close(self) -> None:
        """Nothing is held between frames."""


def _number_of(camera_id: str) -> int:
    try:
        ids = [camera["Id"] for camera in csi_cameras()]
    except ImportError as error:
        raise DeviceError(
            f"picamera2 can't be loaded ({error}). Run `sudo apt install python3-picamera2`, and "
            "use a venv made with --system-site-packages, as systemd/install.sh does."
        ) from None
    if camera_id not in ids:
        raise DeviceError(
            f"{camera_id} is not attached. Attached: {', '.join(ids) or 'none'}. "
            "Correct the source, or check the ribbon cable and reboot."
        )
    return ids.index(camera_id)
