"""Types a page's examples, in order, at a computer whose machine is simulated."""

import sys
import tomllib
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from cropline_edge import cli
from cropline_edge.commission import camera, doctor
from cropline_edge.config.load import load_draft
from cropline_edge.sim.field.plant import FieldPlant
from cropline_edge.sim.rendered import GOOD, RenderedProduce
from cropline_edge.sim.simulation import plant_for, simulated
from cropline_edge.sim.virtual import run_virtual
from cropline_edge.station import devices, run
from cropline_hardware.gpio.fake import read_transitions
from cropline_hardware.units import SECOND
from fake_machine import BenchCamera, BenchGpio
from pages import blocks, commands, edited

SWITCH_ON_AND_GUARD_CLOSED = "25 1 1\n5 1 1\n"


class Done(NamedTuple):
    text: str
    printed: str
    pins: list[int]


class Sorted(RenderedProduce):
    """What someone feeds while `collect` runs: only good items, or only bad ones."""

    def __init__(self, good):
        super().__init__(seed=int(good))
        self.good = good

    def kind(self, number):
        return (GOOD, True) if self.good else ("rot", False)


class Walker:
    """With `short`, it shrinks each command to a few items. Otherwise it types what it reads."""

    def __init__(self, folder, monkeypatch, capsys, backbone, short):
        self._history = []
        self._folder, self._monkeypatch, self._capsys = folder, monkeypatch, capsys
        self._backbone, self._short = backbone, short
        self._words, self._transitions = [], []
        (folder / "inputs").write_text(SWITCH_ON_AND_GUARD_CLOSED)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
        monkeypatch.setattr(devices, "gpio_opener", lambda _: partial(BenchGpio, folder))
        monkeypatch.setattr(devices, "camera_opener", partial(self._camera, devices.camera_opener))
        monkeypatch.setattr(run, "run_station", partial(self._run_station, run.run_station))
        for module, name in (camera, "BACKGROUND_S"), (doctor, "MODEL_S"), (doctor, "CAMERA_S"):
            monkeypatch.setattr(module, name, 0.1)

    def follow(self, page):
        """A whole config is saved under its station's name, and other keys go into `init`'s."""
        config = None
        for language, text in blocks(page):
            if language == "toml" and "rig" in (table := tomllib.loads(text)):
                Path(f"{table['station']['name']}.toml").write_text(text)
            elif language == "toml" and config:
                config.write_text(edited(config.read_text(), text))
            for words in commands(text):
                self.type(*words)
                if words[0] == "init":
                    config = Path(words[-1])

    def type(self, *words):
        self._words, self._transitions, text = words, [], " ".join(words)
        (log := self._folder / "gpio.log").write_text("")
        typed = [
            str(each) for word in words for each in (Path().glob(word) if "*" in word else [word])
        ]
        self._monkeypatch.setattr(sys, "argv", ["cropline", *typed, *self._more_options(words)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        printed = self._capsys.readouterr()
        # `doctor` also judges this computer's disk, temperature and load.
        assert ended.value.code in ((0, 1) if words[0] == "doctor" else (0,)), (text, printed)
        changes = [*self._transitions, *read_transitions(log)]
        self._history.append(Done(text, printed.out, [each.pin for each in changes if each.active]))

    def said(self, start):
        """What the latest command that starts like this printed."""
        return self._latest(start).printed

    def switched(self, start):
        """The pins that it switched on, in order."""
        return self._latest(start).pins

    def _latest(self, start):
        return next(done for done in reversed(self._history) if done.text.startswith(start))

    def _more_options(self, words):
        """Of an option that is given twice, the later counts."""
        if words[0] in ("train", "chain"):
            return ["--backbone", str(self._backbone)]
        if words[0] in ("run", "collect"):
            return ["--enable"]  # The plant's switch is on from the start, which is no enable.
        few = {"simulate": ["--items", "4"], "flush": ["--seconds", "0.1"]}
        return few.get(words[0], []) if self._short else []

    def _camera(self, real_opener, camera, start_ns):
        if camera.recorded:
            return real_opener(camera, start_ns)
        config = load_draft(Path(next(word for word in self._words if word.endswith(".toml"))))
        return lambda: BenchCamera(camera, self._plant(config, 1).view(camera).backdrop())

    def _plant(self, config, items):
        # The plant needs the spare pin that `simulated` adds. The operator still enables the line.
        kept = {"station": config.station, "camera": config.camera}
        machine = simulated(config, self._folder / "unused").model_copy(update=kept)
        produce = RenderedProduce(2)
        if self._words[0] == "collect":
            produce = Sorted(self._words[self._words.index("--class") + 1] in ("good", "crop"))
        if config.rig == "sprayer":
            return FieldPlant(machine, produce, items, steady=self._short)
        return plant_for(machine, produce, items)

    def _run_station(self, real_run, config, rules, gpio, cameras, feeds, sink, attend):
        """Put a simulated plant, on virtual time, in place of the pins and the live cameras."""
        if config.camera[0].recorded and not self._short:  # A video plays in real time.
            real_run(config, rules, gpio, cameras, feeds, sink, attend)
            return
        plant = self._plant(config, 5 if self._short else 40)
        plant.score()  # A plant expects to be scored while it runs.

        def attend_until_done(line, now_ns):
            return attend(line, now_ns) and not plant.finished(now_ns / SECOND)

        def follow(transitions):
            plant.follow(transitions)
            self._transitions += transitions

        run_virtual(plant, rules, sink, attend_until_done, follow)
