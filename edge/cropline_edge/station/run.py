"""`cropline run`: a station on the devices that its config names."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing

from cropline_edge.config.schema import Config
from cropline_edge.core.item import Rule
from cropline_edge.station import devices
from cropline_edge.station.daemon import Sink, run_station
from cropline_edge.station.feeds import open_feeds
from cropline_edge.station.line import Line
from cropline_edge.station.preflight import check_files, load_station_model
from cropline_edge.station.queued_log import queued_log
from cropline_edge.station.records import Records, Tape
from cropline_hardware.units import MS
from cropline_models.errors import InputError

FLUSH_S = 3.0
# The motion process is up by then, so a recording's first frame has a belt position.
PLAY_AFTER_NS = 500 * MS

log = logging.getLogger(__name__)


def run(
    config: Config, enable: bool, own_uplink: bool = True, tape: Tape | None = None
) -> Counter[str]:
    """Sort until stopped, and return the counts."""
    model = load_station_model(config)
    # Fruit in a recording are not today's fruit, so their records must not count as such.
    simulated = any(camera.recorded for camera in config.camera)
    with queued_log():
        records = Records(
            config, model, simulated=simulated, flush_s=FLUSH_S, own_uplink=own_uplink, tape=tape
        )
        with closing(records):
            run_on_devices(config, records.grading.now.rules, records, enable)
    return records.counts


def run_on_devices(
    config: Config,
    rules: dict[int, Rule],
    sink: Sink,
    enable: bool,
    go_on: Callable[[], bool] = lambda: True,
) -> None:
    """`enable` is the operator's one fresh enable."""
    check_files(config)
    moves = (
        config.line_ok or config.rig == "stand" or (config.ejector and not config.station.shadow)
    )
    if moves and not (enable or config.station.auto_enable):
        if not config.enable_switch:
            raise InputError(
                "nothing can enable this line. Add an [enable_switch], or run with --enable."
            )
        log.info("Waiting for an enable: nothing moves until the switch is turned off and on.")

    def attend(line: Line, _now_ns: int) -> bool:
        nonlocal enable
        if enable:
            line.enable()
        enable = False
        return go_on()

    with open_feeds(config) as feeds:
        start_ns = time.monotonic_ns() + PLAY_AFTER_NS
        cameras = [devices.camera_opener(camera, start_ns) for camera in config.camera]
        run_station(config, rules, devices.gpio_opener(config.gpio), cameras, feeds, sink, attend)
