"""Measures views in a process of its own.

Measuring is hundreds of small array calls, and in a thread each would queue for the interpreter.
"""

import logging
import os
import pickle
from typing import Any

import cv2

from cropline_hardware.child import Child, Link
from cropline_models.measure.gauge import Gauge, Shot

ANSWER_WITHIN_S = 2.0

log = logging.getLogger(__name__)


class MeasuringProcess:
    """For one thread, one view at a time. Both ways, the data go through a file in memory."""

    def __init__(self) -> None:
        self._file = os.memfd_create("view")
        self._launch()

    def start(self, gauge: object, shot: Shot | None) -> bool:
        """False if the caller must measure: the process is not up, or a model can't cross over."""
        self._ready |= bool(self._child.link.receive())
        if self._child.link.closed and self._ready:  # One that never started would not now.
            self._replace()
        if not (self._ready and shot and isinstance(gauge, Gauge)) or gauge.model:
            return False
        return self._child.link.send(_write(self._file, (gauge, shot)))

    def finish(self) -> object:
        sizes = self._child.link.receive(ANSWER_WITHIN_S)
        if not sizes:
            self._replace()
            return None
        return pickle.loads(os.pread(self._file, sizes[0], 0))

    def close(self) -> None:
        self._child.stop(0)
        os.close(self._file)

    def _launch(self) -> None:
        self._child = Child("measuring", _serve, f"/proc/{os.getpid()}/fd/{self._file}")
        self._ready = False

    def _replace(self) -> None:
        log.error("a measuring process hung or crashed, and is being started again")
        self._child.stop(0)
        self._launch()


def _serve(link: Link, path: str) -> None:
    cv2.setNumThreads(1)
    file = os.open(path, os.O_RDWR)
    link.send("ready")
    while not link.closed:
        for size in link.receive(60.0):
            gauge, shot = pickle.loads(os.pread(file, size, 0))
            link.send(_write(file, measure_or_log(gauge, shot.bgr, shot)))


def _write(file: int, value: object) -> int:
    return os.pwrite(file, pickle.dumps(value, pickle.HIGHEST_PROTOCOL), 0)


def measure_or_log(measurer: Any, picture: object, pose: object) -> object:
    try:
        return measurer.view(picture, pose)
    except Exception as error:  # Whatever it is, it costs this view and not the line.
        log.error("measuring a view failed: %s", error)
        return None
