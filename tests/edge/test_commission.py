"""The commissioning commands, with the real motion process on fake pins and a fake camera."""

import json
import os
import sys
import time
import tomllib
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import rigs
from cropline_edge.cli import main
from cropline_edge.commission import board, camera, doctor
from cropline_edge.config.template import template
from cropline_edge.station import devices
from cropline_hardware.gpio.fake import read_transitions
from cropline_hardware.units import MS
from fake_machine import CLOSE_LAG_MS, OPEN_LAG_MS, BenchCamera, BenchGpio
from studio import colour_card, developed

SWITCH_ON, GUARD_CLOSED = "25 1 1", "5 1 1"


class Machine:
    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self.config = folder, folder / "line.toml"
        self.scene = np.full((480, 640, 3), (150, 85, 30), np.uint8)
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self.config.write_text(template("conveyor").replace("pin_b = 22", "# pin_b"))
        self.inputs()
        monkeypatch.setenv("PYTHONPATH", str(Path(rigs.__file__).parent))
        monkeypatch.setattr(devices, "gpio_opener", lambda _: partial(BenchGpio, folder))
        monkeypatch.setattr(
            devices, "camera_opener", lambda c, _: lambda: BenchCamera(c, self.scene)
        )
        for module, name in (camera, "LOOK_S"), (camera, "BACKGROUND_S"), (doctor, "MODEL_S"):
            monkeypatch.setattr(module, name, 0.02)

    def inputs(self, *lines):
        with (self.folder / "inputs").open("a") as file:
            file.write("".join(f"{line}\n" for line in lines))

    def before_each_enter(self, *lines):
        def readline():
            self.inputs(next(waiting))
            time.sleep(0.7)
            return "\n"

        waiting = iter(lines)
        self._monkeypatch.setattr(sys, "stdin", SimpleNamespace(readline=readline))

    def run(self, command, *options, status=0):
        arguments = [*command.split(), self.config, *options]
        self._monkeypatch.setattr(sys, "argv", ["cropline", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = self._capsys.readouterr()
        assert ended.value.code == status, printed
        return printed.err if status == 2 else printed.out

    def table(self):
        return tomllib.loads(self.config.read_text())

    def switched(self):
        return read_transitions(self.folder / "gpio.log")


@pytest.fixture
def machine(tmp_path, monkeypatch, capsys):
    return Machine(tmp_path, monkeypatch, capsys)


def test_pins_shows_each_input_and_drives_nothing(machine):
    machine.inputs("24 1 1", "23 1 700")
    lines = machine.run("pins", "--seconds", 0.3).splitlines()
    assert lines == ["photo_eye[1]: active", "enable_switch: inactive", "belt_mm: 700"]
    assert machine.switched() == []


def test_pulse_needs_the_enable_switch_and_drives_only_its_pin(machine):
    assert "enable switch" in machine.run("pulse", 17, status=2)
    assert "17 (ejector[1]), 27 (line_ok)" in machine.run("pulse", 24, status=2)
    assert "max_on_ms" in machine.run("pulse", 17, "--ms", 2000, status=2)
    assert machine.switched() == []
    machine.inputs(SWITCH_ON)
    (machine.folder / "gpio.log").write_text(f"{MS} 27 1\n")  # Floating, or left on.
    machine.run("pulse", 17)
    assert [(t.pin, t.active) for t in machine.switched()[1:]] == [
        (27, False),
        (17, True),
        (17, False),
    ]


def test_turn_steps_the_motor_only_behind_a_closed_guard(machine):
    machine.config.write_text(template("stand"))
    machine.inputs(SWITCH_ON)
    assert "close the guard" in machine.run("turn", 45, status=2)
    machine.inputs(GUARD_CLOSED)
    machine.run("turn", 45)
    assert sum(t.pin == 12 and t.active for t in machine.switched()) == 200


def test_flush_runs_the_pump_and_opens_each_nozzle_in_turn(machine):
    machine.config.write_text(template("sprayer"))
    assert "enable switch" in machine.run("flush", status=2)
    machine.inputs(SWITCH_ON)
    machine.run("flush", "--seconds", 0.1)
    pins = [27, *(pin for pin in (9, 10, 11, 12, 13, 16, 17, 18) for _ in range(2)), 27]
    assert [t.pin for t in machine.switched()] == pins


def test_8_outputs_off_clears_what_a_killed_station_left_on(machine):
    (machine.folder / "gpio.log").write_text(f"{MS} 17 1\n{MS} 27 1\n")
    machine.run("outputs-off")
    assert {t.pin: t.active for t in machine.switched()} == {17: False, 27: False}


def test_the_encoder_and_the_distance_are_measured_and_comments_are_kept(machine):
    machine.config.chmod(0o640)
    before = machine.config.read_text()
    machine.before_each_enter("23 1 100", "23 1 4100")
    assert machine.run("calibrate encoder") == "Wrote belt.encoder.mm_per_pulse = 0.5\n"
    machine.before_each_enter("23 1 4200", "23 1 5424")
    machine.run("calibrate distance")
    expected = before.replace("mm_per_pulse = 1.0", "mm_per_pulse = 0.5").replace("= 550", "= 612")
    assert machine.config.read_text() == expected
    assert machine.config.stat().st_mode & 0o777 == 0o640


def test_a_belt_that_hardly_moved_changes_nothing(machine):
    before = machine.config.read_text()
    machine.before_each_enter("23 1 100", "23 1 110")
    assert "only 10 pulses" in machine.run("calibrate encoder", status=2)
    assert machine.config.read_text() == before


def test_the_lags_are_timed_with_a_flag_in_the_photo_eye(machine):
    machine.before_each_enter(SWITCH_ON)
    machine.run("calibrate lag")
    (ejector,) = machine.table()["ejector"]
    assert (ejector["open_lag_ms"], ejector["close_lag_ms"]) == pytest.approx(
        (OPEN_LAG_MS, CLOSE_LAG_MS), abs=5
    )


def test_background_and_then_scale(machine):
    assert "calibrate background" in machine.run("calibrate scale", "--length-mm", 100, status=2)
    machine.run("calibrate background")
    assert "sees 0" in machine.run("calibrate scale", "--length-mm", 100, status=2)
    machine.scene[150:300, 200:400] = 200
    machine.run("calibrate scale", "--length-mm", 100, "--camera", "left")
    top, left, _ = machine.table()["camera"]
    assert (top["field_mm"], left["field_mm"]) == (256, pytest.approx(320, rel=0.015))
    assert cv2.imread(str(machine.folder / left["background"])).shape == (480, 640, 3)


def test_the_scale_of_a_stand_from_a_card_held_askew(machine):
    machine.config.write_text(template("stand"))
    machine.run("calibrate background")
    corners = cv2.boxPoints(((320, 240), (250, 120), 6))
    cv2.fillConvexPoly(machine.scene, (16 * corners).astype(np.int32), (200, 200, 200), shift=4)
    machine.run("calibrate scale", "--length-mm", 100)
    assert machine.table()["camera"][0]["field_mm"] == pytest.approx(256, rel=0.006)


def test_19_a_colour_card_is_written_into_the_config_or_refused(machine):
    before = machine.config.read_text()
    assert "no 24-patch colour card" in machine.run("calibrate colour", status=2)
    assert "not grey" in machine.run("calibrate colour", "--grey", status=2)
    assert machine.config.read_text() == before
    machine.scene[:] = developed(colour_card() * (1, 0.8, 0.6))
    machine.run("calibrate colour", "--camera", "top")
    matrix = machine.table()["camera"][0]["colour_matrix"]
    assert matrix == pytest.approx(np.diag([1, 1 / 0.8, 1 / 0.6]), abs=0.03)


@pytest.mark.parametrize("level", [255, 235])
def test_the_exposure_leaves_room_below_white(machine, level):
    machine.config.write_text(machine.config.read_text() + "[lights]\npin = 18\nactive = 'high'\n")
    machine.scene[150:300, 200:400] = level
    machine.run("calibrate exposure", "--camera", "top")
    exposure_us = machine.table()["camera"][0]["exposure_us"]
    assert level * (exposure_us / 2000) ** (1 / 2.2) == pytest.approx(225, abs=10.5)
    assert [(t.pin, t.active) for t in machine.switched()] == [(18, True), (18, False)]


def test_an_exposure_that_would_smear_the_fruit_is_refused(machine):
    assert "Add light" in machine.run("calibrate exposure", status=2)


def test_focus_is_shown_live_and_found_by_a_sweep(machine):
    cv2.circle(machine.scene, (320, 240), 80, (40, 120, 230), -1)
    live = machine.run("calibrate focus", "--camera", "top", "--seconds", 0.1, "--json")
    assert json.loads(live.splitlines()[0])["blur_px"] < 1.5
    assert (machine.folder / "top-preview.jpg").exists()
    machine.run("calibrate focus", "--camera", "top", "--sweep", 0, 10)
    assert machine.table()["camera"][0]["focus"] == pytest.approx(4, abs=0.3)


def doctor_says(machine, status):
    found = json.loads(machine.run("doctor", "--json", status=status))["findings"]
    return {each["subject"]: (each["status"], each["text"]) for each in found}


@pytest.fixture
def pi(machine, monkeypatch, fruit_model):
    """The files of a Pi in good health, and a function to change them."""

    def write(name, text):
        (machine.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.folder / name).write_text(text)
        (machine.folder / name).chmod(0o755)

    write("boot/firmware/config.txt", "dtparam=strict_gpiod\n")
    write("sys/module/pinctrl_rp1/parameters/persist_gpio_outputs", "N\n")
    write("sys/class/thermal/thermal_zone0/temp", "51200\n")
    write("bin/vcgencmd", "#!/bin/sh\necho throttled=0x0\n")
    (machine.folder / "model.onnx").symlink_to(fruit_model)
    monkeypatch.setenv("PATH", f"{machine.folder / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setattr(board, "ROOT", machine.folder)
    monkeypatch.setattr(doctor, "CAMERA_S", 0.3)
    return write


def test_doctor_passes_a_healthy_pi_and_writes_the_models_time(machine, pi, mosquitto):
    machine.config.write_text(
        machine.config.read_text() + f"[mqtt]\nbroker = '{mosquitto.start()}'\n"
    )
    found = doctor_says(machine, status=0)
    subjects = "camera 'top'", "pins", "model", "boot settings", "power", "temperature", "broker"
    assert {found[subject][0] for subject in subjects} == {"ok"}
    assert f"view_ms = {machine.table()['model']['view_ms']:g}" in found["model"][1]
    assert machine.switched() == []


def test_doctor_names_each_fault_with_its_remedy(machine, pi):
    pi("sys/module/pinctrl_rp1/parameters/persist_gpio_outputs", "Y\n")
    pi("sys/class/thermal/thermal_zone0/temp", "83000\n")
    pi("bin/vcgencmd", "#!/bin/sh\necho throttled=0x50005\n")
    text = machine.config.read_text().replace('active = "high"    #', 'active = "low" #')
    machine.config.write_text(text.replace("fps = 30", "fps = 400").replace("= 550", "= 260"))
    found = doctor_says(machine, status=1)
    for subject, status, words in [
        ("boot settings", "failed", "dtparam=strict_gpiod"),
        ("ejector[1]", "warning", "gpio=17=op,dh"),
        ("power", "failed", "voltage is too low"),
        ("temperature", "failed", "Fit a fan"),
        ("camera 'top'", "failed", "not 400"),
        ("config", "failed", "too near"),
    ]:
        assert found[subject][0] == status and words in found[subject][1]


def test_doctor_without_hardware_reports_it_all_and_does_not_crash(cropline, tmp_path):
    config = rigs.write_config(tmp_path, {"rig": "stand", "gpio": {"chip": "none"}})
    printed = cropline("doctor", config, status=1).stdout
    for subject in "camera 'side'", "pins", "model", "config":
        assert f"failed   {subject}: " in printed
