"""Runs the real daemon and its processes against the plant, on the real clock."""

import math
import threading
import time
from functools import partial

from cropline_edge.core.item import Rule
from cropline_edge.sim.camera import READOUT_FRAMES, SPREAD_NS, SimulatedView
from cropline_edge.sim.inference_faults import delays_s
from cropline_edge.sim.logged_gpio import logged_plant_gpio
from cropline_edge.sim.plant import Follow, Plant
from cropline_edge.station.daemon import Attend, run_station
from cropline_edge.station.line import Line
from cropline_edge.station.records import Records
from cropline_hardware.cameras import Frame, OpenCamera
from cropline_hardware.errors import DeviceError
from cropline_hardware.gpio.fake import next_transitions
from cropline_hardware.units import MS, SECOND

# The belt starts once the processes have had time to.
START_AFTER_NS = 500 * MS
BLOCKED_FOR_S = 5.0
GPIO_LOG = "gpio.log"


class RealtimeCamera:
    """Draws each frame after its exposure. Like a sensor, it skips those that nobody fetched."""

    def __init__(self, view: SimulatedView, start_ns: int) -> None:
        self._view, self._start_ns = view, start_ns
        self._number = -1
        view.reopened(self._elapsed_s())

    def read(self) -> Frame:
        fps = self._view.fps
        self._number = max(self._number + 1, math.floor(self._elapsed_s() * fps) - 3)
        time.sleep(max((self._number + READOUT_FRAMES) / fps - self._elapsed_s(), 0))
        bgr = self._view.picture(self._number)
        if bgr is None:
            time.sleep(BLOCKED_FOR_S)
            raise DeviceError("the driver timed out")
        return Frame(self._start_ns + round(self._number / fps * SECOND), bgr, SPREAD_NS)

    def close(self) -> None:
        """There is nothing to release."""

    def _elapsed_s(self) -> float:
        return (time.monotonic_ns() - self._start_ns) / SECOND


def run_realtime(
    plant: Plant, rules: dict[int, Rule], records: Records, attend: Attend, follow: Follow
) -> None:
    config, delays, stalled = plant.config, delays_s(plant), threading.Lock()

    def hinder() -> None:
        with stalled:
            if delay_s := next(delays):
                time.sleep(delay_s)

    views = [plant.view(camera) for camera in config.camera]
    log = config.station.data_dir / GPIO_LOG
    log.write_bytes(b"")
    wires = plant.wires()
    start_ns = time.monotonic_ns() + START_AFTER_NS

    def follow_outputs() -> None:
        follow([t._replace(at_ns=t.at_ns - start_ns) for t in next_transitions(written)])

    def follow_and_attend(line: Line, now_ns: int) -> bool:
        follow_outputs()
        return attend(line, now_ns - start_ns)

    open_gpio = partial(logged_plant_gpio, wires.connect, log, start_ns)
    open_cameras: list[OpenCamera] = [partial(RealtimeCamera, view, start_ns) for view in views]
    with log.open("rb") as written:
        run_station(
            config,
            rules,
            open_gpio,
            open_cameras,
            plant.feeds(time.monotonic_ns, start_ns),
            records,
            follow_and_attend,
            hinder,
        )
        follow_outputs()
