"""Measures what it costs to bring four cameras' frames out of processes of their own.

The driver is a stand-in that decodes one JPEG for each frame, as the USB driver does.
"""

import os
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from cropline_hardware.cameras import Frame, OpenCamera
from cropline_hardware.cameras.isolated import IsolatedCamera
from cropline_hardware.cameras.reader import CameraReader
from cropline_hardware.units import SECOND

CAMERAS, FPS, SECONDS = 4, 60, 10


class JpegCamera:
    def __init__(self) -> None:
        cv2.setNumThreads(1)
        blotches = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8)
        self._jpeg = cv2.imencode(".jpg", cv2.resize(blotches, (640, 480)))[1]

    def read(self) -> Frame:
        time.sleep(-time.monotonic_ns() % (SECOND // FPS) / SECOND)
        return Frame(time.monotonic_ns(), cv2.imdecode(self._jpeg, cv2.IMREAD_COLOR))

    def close(self) -> None:
        """There is nothing to release."""


def measure(name: str, open_camera: OpenCamera) -> None:
    import psutil

    with ExitStack() as stack:
        readers = [stack.enter_context(closing(CameraReader(open_camera))) for _ in range(CAMERAS)]
        processes = [psutil.Process(), *psutil.Process().children()]

        def busy_s() -> float:
            return sum(sum(each.cpu_times()[:2]) for each in processes)

        for reader in readers:
            reader.take()
        frames, busy_before_s, start_s = 0, busy_s(), time.monotonic()
        while (elapsed_s := time.monotonic() - start_s) < SECONDS:
            time.sleep(0.01)
            frames += sum(len(reader.take()) for reader in readers)
        cores = (busy_s() - busy_before_s) / elapsed_s
        # PSS counts a shared library once over all of the processes; RSS counts it in each.
        memory = [each.memory_full_info() for each in processes]
        pss_mb, rss_mb = sum(m.pss for m in memory) / 1e6, sum(m.rss for m in memory) / 1e6
        print(f"| {name} | {frames / elapsed_s:.0f} | {cores:.2f} | {pss_mb:.0f} | {rss_mb:.0f} |")


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    print("| Drivers in | Frames a second | Cores | PSS, MB | RSS, MB |\n|---|---|---|---|---|")
    measure("threads", JpegCamera)
    measure("processes", partial(IsolatedCamera, "camera_cost:JpegCamera"))
