"""`cropline`, with stand-ins for the camera driver and the GPIO chip, and nothing else changed.

A camera plays a loop of frames that were drawn beforehand, so no drawing is timed. The belt has
run at one speed since the monotonic clock began, which keeps frames and edges in step. The motion
process loads this, so numpy stays lazy.
"""

import heapq
import itertools
import json
import math
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cropline_hardware.cameras import Frame
from cropline_hardware.gpio import Edge, Wiring
from cropline_hardware.gpio.fake import LoggedGpio
from cropline_hardware.units import SECOND


class FilmCamera:
    """Its source is a file with its delay in seconds, since real cameras are not in step."""

    def __init__(self, source: Path, imaging, _white_balance_k) -> None:
        import cv2
        import numpy as np

        cv2.setNumThreads(1)
        self._delay_s, self._fps = float(source.read_text()), imaging.fps
        self._frames = np.load(source.with_name("film.npy"), mmap_mode="r")
        self._picture = lambda n: np.asarray(self._frames[n])
        if json.loads(source.with_name("belt.json").read_text())["jpeg"]:
            jpegs = [cv2.imencode(".jpg", bgr)[1] for bgr in self._frames]
            self._picture = lambda n: cv2.imdecode(jpegs[n], cv2.IMREAD_COLOR)
        self._number = 0

    def read(self) -> Frame:
        self.skip()
        picture = self._picture(self._number % len(self._frames))
        return Frame(round((self._number / self._fps + self._delay_s) * SECOND), picture)

    def skip(self) -> None:
        # Like a driver's, its queue holds four frames.
        newest = math.floor((time.monotonic() - self._delay_s) * self._fps) - 1
        self._number = max(self._number + 1, newest - 3)
        time.sleep(max((self._number + 1) / self._fps + self._delay_s - time.monotonic(), 0))

    def close(self) -> None:
        """There is nothing to release."""


def belt_gpio(folder: Path, wiring: Wiring) -> LoggedGpio:
    belt = json.loads((folder / "belt.json").read_text())

    def signal(pin: int, every_mm: float, on_mm: float, off_mm: float) -> Iterator[Edge]:
        ns_per_mm = SECOND / belt["speed_mm_s"]
        first = math.ceil(start_ns / ns_per_mm / every_mm)
        for n in itertools.count():
            at_mm = (first + n) * every_mm
            yield Edge(round((at_mm + on_mm) * ns_per_mm), pin, True, 2 * n + 1)
            yield Edge(round((at_mm + off_mm) * ns_per_mm), pin, False, 2 * n + 2)

    start_ns = time.monotonic_ns()
    signals = [signal(*each) for each in belt["signals"] if belt["speed_mm_s"]]
    return LoggedGpio(folder / "gpio.log", partial(heapq.merge, *signals), wiring)


def main() -> None:
    """Takes the arguments of `cropline run`."""
    from cropline_edge import cli
    from cropline_edge.station import devices

    devices.USB = "stand_ins:FilmCamera"
    devices.gpio_opener = lambda _: partial(belt_gpio, Path(sys.argv[2]).parent)
    cli.main()
