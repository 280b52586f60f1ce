"""`cropline run`: its `start`, what it costs when `idle`, and a `large` machine.

Only the drivers are stand-ins, so every process of a real station runs and is counted.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
import psutil
import tomlkit
from commands import MODELS, print_heads, print_row, train
from lines import CROPLINE, write_line

from cropline_cloud_sync.embedded_broker import embedded_broker
from cropline_edge.config.load import load_config
from cropline_edge.demo.model import write_pictures
from cropline_edge.sim.camera import _backdrop, paste
from cropline_edge.sim.rendered import RenderedProduce, render
from cropline_hardware.gpio.fake import read_transitions
from waiting import wait_for

MODEL = (MODELS / "rendered.onnx").resolve()
PITCH_MM, FRUIT_MM, LOOP_FRUIT, LANE_MM = 100, 72, 6, 96
SETTLE_S, IDLE_S, BUSY_S = 1.5, 5, 8


class Machine(NamedTuple):
    """By default, the one that `init` writes."""

    cameras: int = 3
    size_px: tuple[int, int] = (640, 480)
    fps: int = 30
    lanes: int = 1
    speed_mm_s: int = 300
    eye: bool = True
    grading: bool = True
    moving: bool = True
    fruit: bool = True
    jpeg: bool = False


def write_machine(folder: Path, machine: Machine, broker: str) -> Path:
    """Each camera sees every lane."""
    path = write_line(
        str(folder),
        speed_mm_s=machine.speed_mm_s,
        ejector_mm=250 + max(300, machine.speed_mm_s // 2),
        cameras=machine.cameras,
        lanes=machine.lanes,
        eye=machine.eye,
        measure=machine.grading,
        fps=machine.fps,
        size_px=machine.size_px,
        field_mm=max(256, LANE_MM * machine.lanes * machine.size_px[0] / machine.size_px[1]),
        background="empty.bmp",
    )
    table = tomlkit.loads(path.read_text()).unwrap()
    del table["enable_switch"]
    table["model"]["path"], table["mqtt"] = str(MODEL), {"broker": broker}
    camera, encoder = dict(table["camera"][0]), table["belt"]["encoder"]
    encoder["mm_per_pulse"] = pulse_mm = 1
    for n, each in enumerate(table["camera"]):
        delay_s = n / machine.cameras / machine.fps
        each["position_mm"] += delay_s * machine.speed_mm_s  # So one film serves them all.
        (folder / each["source"]).write_text(str(delay_s))
    path.write_text(tomlkit.dumps(table))
    signals = [
        (encoder["pin"], pulse_mm, 0, pulse_mm / 2),
        (encoder["pin_b"], pulse_mm, pulse_mm / 4, 3 * pulse_mm / 4),
    ]
    if machine.fruit:
        signals += [(eye["pin"], PITCH_MM, 0, FRUIT_MM) for eye in table.get("photo_eye", [])]
    belt = {"speed_mm_s": machine.speed_mm_s * machine.moving, "signals": signals}
    (folder / "belt.json").write_text(json.dumps(belt | {"jpeg": machine.jpeg}))
    cv2.imwrite(str(folder / "empty.bmp"), _backdrop(machine.size_px, 0))
    np.save(folder / "film.npy", list(film(machine, camera["position_mm"], camera["field_mm"])))
    if machine.grading:
        for command in ("examples", path), ("use", path, "apples"):
            subprocess.check_output([CROPLINE, "recipe", *command])
    return path


def film(machine: Machine, position_mm: float, field_mm: float) -> Iterator[np.ndarray]:
    (width_px, height_px), loop_mm = machine.size_px, LOOP_FRUIT * PITCH_MM
    px_per_mm, frame_mm = width_px / field_mm, machine.speed_mm_s / machine.fps
    produce, turn = RenderedProduce(9), Random(9)
    sprites = [
        render(f"film {n}", produce.kind(n)[0], turn.uniform(-60, 60), round(FRUIT_MM * px_per_mm))
        for n in range(LOOP_FRUIT * machine.lanes * machine.fruit)
    ]
    for number in range(round(loop_mm / frame_mm) if sprites else 7):
        bgr = _backdrop(machine.size_px, 1 + number % 7).copy()
        for n, sprite in enumerate(sprites):
            lane, place = divmod(n, LOOP_FRUIT)
            past_mm = number * frame_mm - place * PITCH_MM - FRUIT_MM / 2 - position_mm
            x_px = width_px / 2 + ((past_mm + loop_mm / 2) % loop_mm - loop_mm / 2) * px_per_mm
            paste(bgr, sprite, x_px, (lane + 0.5) * height_px / machine.lanes)
        yield bgr


@contextmanager
def running(config: Path) -> Iterator[psutil.Popen]:
    """Yield the station once its line is OK."""
    log, pin = config.with_name("gpio.log"), load_config(config).line_ok.pin
    log.write_bytes(b"")
    paths = os.pathsep.join(sys.path)
    command = [
        sys.executable,
        "-c",
        "import stand_ins; stand_ins.main()",
        "run",
        config,
        "--enable",
    ]
    environment = os.environ | {"PYTHONPATH": paths}
    with psutil.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as station:
        try:
            wait_for(lambda: any(each.pin == pin for each in read_transitions(log)))
            yield station
        finally:
            station.terminate()


def records_of(config: Path) -> list[dict]:
    rows = subprocess.check_output([CROPLINE, "journal", config, "--json"]).splitlines()
    return [
        record | {"time": datetime.fromisoformat(record["time"]).timestamp()}
        for record in map(json.loads, rows)
    ]


def cores_used(station: psutil.Popen, seconds: float) -> dict[str, float]:
    """By kind of process."""
    time.sleep(SETTLE_S)
    names = {station: "vision"} | {each: each.cmdline()[-2] for each in station.children()}

    def busy_s(process: psutil.Process) -> float:
        return time.clock_gettime(~process.pid << 3 | 2)  # Its CPU clock, finer than /proc's.

    before_s = {each: busy_s(each) for each in names}
    time.sleep(seconds)
    cores = dict.fromkeys(["vision", "camera", "motion", "uplink", "measuring"], 0.0)
    for process, name in names.items():
        cores[name] += (busy_s(process) - before_s[process]) / seconds
    return cores


def calendar_s() -> float:
    return datetime.now().timestamp()


def start(folder: Path, broker: str) -> None:
    print_heads("Start of `run`, at 1 m/s", "Line OK, s", "First inspected item's record, s")
    for name, machine in {
        "3 cameras, 640x480": Machine(speed_mm_s=1000),
        "8 cameras, 1456x1088": Machine(8, (1456, 1088), speed_mm_s=1000),
    }.items():
        config = write_machine(Path(tempfile.mkdtemp(dir=folder)), machine, broker)
        ready_s, starts_s = [], []
        for _ in range(3):
            starts_s.append(calendar_s())
            with running(config):
                ready_s.append(calendar_s() - starts_s[-1])
                time.sleep(1.5)
        inspected_s = [r["time"] for r in records_of(config) if r["verdict"] != "uninspected"]
        firsts_s = [min(s for s in inspected_s if s > at_s) - at_s for at_s in starts_s]
        print_row(name, *(f"{statistics.median(each):.2f}" for each in (ready_s, firsts_s)))


def idle(folder: Path, broker: str) -> None:
    print_heads("Idle, % of a core", "Vision", "Cameras", "Motion", "Uplink", "Measuring", "All")
    for name, machine in {
        "Belt moving": Machine(),
        "Belt stopped": Machine(moving=False),
        "Moving, decoding JPEG": Machine(jpeg=True),
        "Moving, 8 cameras at 1456x1088": Machine(8, (1456, 1088)),
    }.items():
        own = Path(tempfile.mkdtemp(dir=folder))
        with running(write_machine(own, machine._replace(fruit=False), broker)) as station:
            cores = cores_used(station, IDLE_S).values()
        print_row(name, *(f"{100 * each:.1f}" for each in [*cores, sum(cores)]))


def large(folder: Path, broker: str) -> None:
    print_heads(
        "1456x1088", "Grading", "Items a second", "Views a second", "Late", "Uninspected", "Cores"
    )
    for name, machine in {
        "8 cameras, 1 lane": Machine(8, (1456, 1088), speed_mm_s=1000),
        "4 cameras over 4 lanes": Machine(4, (1456, 1088), lanes=4, speed_mm_s=600),
    }.items():
        for grading in False, True:
            own = Path(tempfile.mkdtemp(dir=folder))
            config = write_machine(own, machine._replace(grading=grading), broker)
            with running(config) as station:
                cores = cores_used(station, BUSY_S)
                end_s = calendar_s()
            records = [r for r in records_of(config) if end_s - BUSY_S <= r["time"] < end_s]
            print_row(
                name,
                "on" if grading else "off",
                f"{len(records) / BUSY_S:.0f}",
                f"{len(records) * machine.cameras / BUSY_S:.0f}",
                sum(record["late"] for record in records),
                sum(record["verdict"] == "uninspected" for record in records),
                f"{sum(cores.values()):.2f}",
            )


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch, embedded_broker() as broker:
        if not MODEL.exists():
            MODELS.mkdir(exist_ok=True)
            write_pictures(pictures := Path(tempfile.mkdtemp(dir=scratch)))
            train(pictures, MODEL)
        for part in parts:
            {"start": start, "idle": idle, "large": large}[part](Path(scratch), broker)


if __name__ == "__main__":
    main(sys.argv[1:] or ["start", "idle", "large"])
