"""`cropline run`: a station on the devices that its config names."""

import time
from collections import Counter
from contextlib import closing

from cropline_edge.config.schema import Config
from cropline_edge.station.daemon import run_station
from cropline_edge.station.devices import camera_opener, gpio_opener
from cropline_edge.station.preflight import check_files, load_station_model
from cropline_edge.station.records import Records
from cropline_edge.station.rules import rules_by_lane
from cropline_edge.station.vision import Vision
from cropline_hardware.units import MS
from cropline_models.errors import InputError

FLUSH_S = 3.0
# The motion process is up by then, so a recording's first frame has a belt position.
PLAY_AFTER_NS = 500 * MS


def run(config: Config, enable: bool) -> Counter[str]:
    """Sort until stopped, and return the counts. `enable` is the operator's one fresh enable."""
    station = config.station
    model = load_station_model(config)
    rules = rules_by_lane(config, model)
    check_files(config)
    if (config.ejector or config.line_ok) and not (
        enable or station.auto_enable or config.enable_switch
    ):
        raise InputError(
            "nothing can enable this line. Add an [enable_switch], or run with --enable."
        )

    def attend(vision: Vision, _now_ns: int) -> bool:
        nonlocal enable
        if enable:
            vision.enable()
        enable = False
        return True

    # Fruit in a recording are not today's fruit, so their records must not count as such.
    simulated = any(camera.recorded for camera in config.camera)
    with closing(Records(config, model, simulated=simulated, flush_s=FLUSH_S)) as records:
        start_ns = time.monotonic_ns() + PLAY_AFTER_NS
        cameras = [camera_opener(camera, start_ns) for camera in config.camera]
        run_station(config, rules, gpio_opener(config.gpio), cameras, records, attend)
    return records.counts
