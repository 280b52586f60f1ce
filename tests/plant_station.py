"""`cropline run` with all of its processes. Only the camera's driver and the pins are simulated."""

import itertools
import os
import signal
import sys
from functools import partial
from pathlib import Path

from cropline_edge.config.load import load_config
from cropline_edge.sim.logged_gpio import logged_plant_gpio
from cropline_edge.sim.realtime import RealtimeCamera
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import plant_for


def plant_of(config_path):
    return plant_for(load_config(config_path), RenderedProduce(0), 1500)


class PlantCamera(RealtimeCamera):
    def __init__(self, config_path, start_ns):
        plant = plant_of(config_path)
        super().__init__(plant.view(plant.config.camera[0]), start_ns)

    def skip(self):
        self.read()


def dying_at(call, function):
    calls = itertools.count(1)

    def counted(*arguments):
        if next(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)

    return counted


def main():
    """`DIE_AT` is "sync N" or "commit N": it kills itself just before the Nth of those."""
    from cropline_edge import cli
    from cropline_edge.journal import sums
    from cropline_edge.station import devices
    from cropline_hardware.cameras.isolated import IsolatedCamera

    path = Path(sys.argv[2])

    def camera_opener(_camera, start_ns):
        connect, log = plant_of(path).wires().connect, path.with_name("gpio.log")
        devices.gpio_opener = lambda _: partial(logged_plant_gpio, connect, log, start_ns)
        return partial(IsolatedCamera, "plant_station:PlantCamera", path, start_ns)

    devices.camera_opener = camera_opener
    if die_at := os.environ.get("DIE_AT"):
        kind, call = die_at.split()
        module, name = {"sync": (os, "fsync"), "commit": (sums, "sum_up")}[kind]
        setattr(module, name, dying_at(int(call), getattr(module, name)))
    cli.main()


if __name__ == "__main__":
    main()
