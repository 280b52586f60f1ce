"""The real processes, stopped and killed while a valve is open."""

import json
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

import rigs
from brokers import items_in, listening
from cropline_edge.sim.simulation import Simulation, plant_for, simulated
from cropline_edge.station.measuring import trial_shot
from cropline_edge.station.measuring_process import MeasuringProcess
from cropline_hardware.gpio.fake import read_transitions
from cropline_models.measure.gauge import Gauge
from cropline_models.measure.view import Settings
from waiting import wait_for

EJECTOR, LINE_OK, MOTOR_ENABLE = 17, 27, 6
# Every fruit is ejected, and slowly, so a signal finds the valve open.
SLOW = {
    "belt.speed_mm_s": 100,
    "photo_eye.0.position_mm": 120,
    "ejector.0.position_mm": 330,
    "ejector.0.active": "low",
    "outlets": {"pass": "reject", "reject": "end"},
}


class Station:
    def __init__(self, folder, model, changes, *options):
        self.out = folder / "out"
        command = [Path(sys.executable).with_name("cropline"), "simulate", "--realtime", "--json"]
        command += [rigs.write_config(folder, changes), "--model", model, "--out", self.out]
        self.vision = psutil.Popen(
            [*command, *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )
        wait_for(lambda: self.is_on(LINE_OK))
        self.children = self.vision.children()

    def child(self, name):
        return next(child for child in self.vision.children() if name in child.cmdline())

    def is_on(self, pin):
        log = self.out / "gpio.log"
        levels = [t.active for t in read_transitions(log) if t.pin == pin] if log.exists() else []
        return levels[-1:] == [True]

    def all_off(self):
        return not any(map(self.is_on, (EJECTOR, LINE_OK, MOTOR_ENABLE)))


@pytest.fixture
def start(tmp_path, fruit_model):
    started = []

    def start(changes, *options):
        started.append(Station(tmp_path, fruit_model, changes, *options))
        return started[-1]

    yield start
    for station in started:
        for process in (station.vision, *station.children):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        station.vision.communicate()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSTOP])
def test_8_outputs_go_off_when_vision_ends_or_freezes(start, number):
    station = start(SLOW)
    wait_for(lambda: station.is_on(EJECTOR))
    station.vision.send_signal(number)
    wait_for(station.all_off)
    assert not station.is_on(LINE_OK)


def test_8_the_ejector_is_never_on_before_the_first_fruit(start):
    station = start(SLOW)
    assert [t.pin for t in read_transitions(station.out / "gpio.log")] == [LINE_OK]


def test_8_outputs_go_off_when_the_motion_process_is_terminated(start):
    station = start(SLOW)
    wait_for(lambda: station.is_on(EJECTOR))
    station.vision.suspend()  # So that it is not the supervisor that does it.
    station.child("motion").terminate()
    wait_for(station.all_off)
    assert not station.is_on(EJECTOR)


@pytest.mark.parametrize("victim", ["vision", "motion"])
def test_8_a_killed_stand_lets_go_of_its_motor(start, victim):
    station = start({"rig": "stand"})
    wait_for(lambda: station.is_on(MOTOR_ENABLE))
    (station.vision if victim == "vision" else station.child("motion")).kill()
    wait_for(station.all_off)
    assert not station.is_on(MOTOR_ENABLE)


def test_items_on_the_belt_are_recorded_at_a_stop(start, cropline):
    station = start(SLOW)
    wait_for(lambda: station.is_on(EJECTOR))
    station.vision.terminate()
    station.vision.communicate()
    records = list(map(json.loads, cropline("journal", station.out, "--json").stdout.splitlines()))
    assert [record["number"] for record in records] == list(range(1, len(records) + 1))
    assert (records[-1]["outlet"], records[-1]["ejector_fault"]) == (None, "stopped")
    assert not any(child.is_running() for child in station.children)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_8_a_lost_motion_process_has_its_outputs_reclaimed(start, number):
    station = start(SLOW)
    motion = station.child("motion")
    assert not [m.path for m in motion.memory_maps() if "numpy" in m.path or "sqlite" in m.path]
    wait_for(lambda: station.is_on(EJECTOR))
    motion.send_signal(number)
    _, errors = station.vision.communicate(timeout=30)
    assert station.all_off()
    assert station.vision.returncode == 1
    assert "motion process died or froze" in errors and "Traceback" not in errors


def test_a_killed_uplink_is_restarted_and_nothing_is_lost(start, mosquitto):
    with listening(mosquitto.start()) as messages:
        station = start({"belt.speed_mm_s": 500}, "--items", "35", "--broker", mosquitto.url)
        wait_for(lambda: items_in(messages))
        station.child("uplink").kill()
        summary = json.loads(station.vision.communicate(timeout=60)[0])
        wait_for(lambda: len({item["id"] for item in items_in(messages)}) == 35)
    assert (summary["misrouted"], summary["unsent"]) == (0, 0)
    assert any("uplink process died" in alarm for alarm in summary["alarms"])


def test_8_outputs_go_off_after_an_exception(tmp_path, demo_model):
    def fail(record):
        raise ZeroDivisionError

    station = simulated(rigs.config({"belt.speed_mm_s": 900}), tmp_path)
    with pytest.raises(ZeroDivisionError):
        Simulation(plant_for(station, rigs.RenderedProduce(0), 50), demo_model).run(True, fail)
    levels = {t.pin: t.active for t in read_transitions(tmp_path / "gpio.log")}
    assert LINE_OK in levels and not any(levels.values())


def test_a_measuring_process_gives_the_threads_figures_and_may_be_lost():
    gauge, shot = Gauge(Settings(flat=False)), trial_shot()
    with closing(MeasuringProcess()) as helper:
        wait_for(lambda: helper.start(gauge, shot))
        assert gauge.item([helper.finish()]) == gauge.item([gauge.view(shot.bgr, shot)])
        helper._child.process.kill()
        helper._child.process.wait()
        assert not helper.start(gauge, shot)
        wait_for(lambda: helper.start(gauge, shot))
        assert helper.finish()
