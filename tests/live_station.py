"""Starts, watches and kills a `plant_station`."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

import rigs
from cropline_hardware.gpio.fake import read_transitions
from waiting import wait_for

EJECTOR, LINE_OK = 17, 27


class LiveStation:
    def __init__(self, folder, model, changes, prefix=()):
        """`prefix` is a command that runs the station's."""
        camera = rigs.table()["camera"][0] | {"fps": 20}
        usual = {"camera": [camera], "model.path": str(model), "station.auto_enable": True}
        self.config = rigs.write_config(folder, usual | changes)
        self._folder, self._prefix, self.process = folder, prefix, None

    def start(self, **environment):
        paths = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
        environment |= {"PYTHONPATH": os.pathsep.join(paths)}
        command = [sys.executable, "-m", "plant_station", "run", self.config, "--json"]
        with (self._folder / "station.log").open("w") as log:
            self.process = psutil.Popen(
                [*self._prefix, *command],
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | environment,
            )

    @property
    def log(self):
        return (self._folder / "station.log").read_text()

    def child(self, name):
        def found():
            with suppress(psutil.Error):
                return [child for child in self.process.children() if name in child.cmdline()]

        return wait_for(found)[0]

    def transitions(self):
        log = self._folder / "gpio.log"
        return read_transitions(log) if log.exists() else []

    def outputs_on(self):
        return {pin for pin, on in {t.pin: t.active for t in self.transitions()}.items() if on}

    def sorts(self):
        """Wait for line OK, and for a fruit to be ejected."""
        before = len(self.transitions())

        def ejected():
            assert self.process.poll() is None, self.log
            fired = any(t.pin == EJECTOR and t.active for t in self.transitions()[before:])
            return fired and LINE_OK in self.outputs_on()

        wait_for(ejected, 60)

    def ended(self):
        """Wait for that, and return what it printed."""
        output = self.process.communicate(timeout=90)[0]
        wait_for(lambda: not self.outputs_on())
        return output

    def stop(self):
        self.process.terminate()
        summary = json.loads(self.ended())
        assert self.process.returncode == 0, self.log
        return summary

    def close(self):
        if self.process and self.process.poll() is None:
            self.process.kill()
            self.process.communicate()
