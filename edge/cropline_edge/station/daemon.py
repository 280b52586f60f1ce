"""Runs a station in real time: this process does vision, and starts the motion process."""

import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Protocol

import cv2

from cropline_edge.config.schema import Config
from cropline_edge.core.item import Finished, Rule
from cropline_edge.service import Watchdog
from cropline_edge.station.classifier import ThreadedClassifier
from cropline_edge.station.devices import opened_cameras
from cropline_edge.station.feeds import Feeds
from cropline_edge.station.line import Line, Ports
from cropline_edge.station.rigs import line_for
from cropline_edge.station.wiring import motion_setup
from cropline_hardware.cameras import OpenCamera
from cropline_hardware.child import Child
from cropline_hardware.errors import MotionLost
from cropline_hardware.gpio import OpenGpio, Wiring
from cropline_hardware.motion.process import run_motion
from cropline_hardware.motion.setup import MotionSetup

MOTION_SILENT_S = 2.0

log = logging.getLogger(__name__)
Attend = Callable[[Line, int], bool]
"""Called on every turn of the loop, with the time. Returning False stops the station."""


class Sink(Protocol):
    def step(self, finished: list[Finished], line: Line, now_ns: int) -> None: ...


def run_station(
    config: Config,
    rules: dict[int, Rule],
    open_gpio: OpenGpio,
    open_cameras: list[OpenCamera],
    feeds: Feeds,
    records: Sink,
    attend: Attend,
    hinder: Callable[[], None] = lambda: None,
) -> None:
    """Sort until `attend` says so, a signal comes or the recordings end."""
    cv2.setNumThreads(1)  # On pictures this small its pool costs more than it gives.
    with _stop_signals() as stop_asked, ExitStack() as stack:
        # Motion comes first: claiming the outputs switches off whatever a crash left on.
        motion = stack.enter_context(motion_process(motion_setup(config), open_gpio))
        reports = motion.first_messages()
        classifier = stack.enter_context(closing(ThreadedClassifier(hinder, bool(config.measure))))
        sources = stack.enter_context(opened_cameras(config.camera, open_cameras))
        ports = Ports([*sources], feeds, classifier, motion.link.send)
        line = line_for(config, rules, ports, time.monotonic_ns())
        records.step([], line, time.monotonic_ns())  # A recording must begin before any report.
        try:
            line_ok, watchdog = False, Watchdog()
            while reports:
                now_ns = time.monotonic_ns()
                records.step(line.take_reports(reports), line, now_ns)
                line.step(now_ns)
                watchdog.feed(now_ns)  # Only motion's reports turn this loop, so it covers both.
                if line.line_ok != line_ok:
                    line_ok = line.line_ok
                    log.info("line OK" if line_ok else "line stopped; it needs a fresh enable")
                if stop_asked or line.played_out or not attend(line, now_ns):
                    return
                reports = motion.link.receive(MOTION_SILENT_S)
            if not stop_asked:  # systemd signals all of a service's processes at once.
                raise MotionLost
        finally:
            records.step(line.shut_down(motion.stop(1.0)), line, time.monotonic_ns())


@contextmanager
def motion_process(setup: MotionSetup, open_gpio: OpenGpio) -> Iterator[Child]:
    motion = Child("motion", run_motion, setup, open_gpio)
    try:
        yield motion
    finally:
        motion.stop(1.0)
        # A Pi leaves a killed process's pins driven. Claiming them switches them off.
        if motion.process.returncode < 0:
            open_gpio(Wiring(outputs=setup.wiring.outputs)).close()


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """Yield a list that a signal makes non-empty."""
    received: list[int] = []
    previous = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
