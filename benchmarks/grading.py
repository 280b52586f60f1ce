"""Grading to four outlets under faults, trying a recipe on a large lot, and a PLC's load."""

import json
import logging
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import tomlkit
from lines import CROPLINE, write_line
from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException
from routing import FAULTS, cropline

from cropline_edge.journal.store import Journal

OUTLET_BY_GRADE = {"extra": "trays", "class-2": "bags"}


def write_grader(folder: str) -> Path:
    path = write_line(folder, speed_mm_s=600, ejector_mm=550, cameras=3)
    config = tomlkit.loads(path.read_text()).unwrap()
    config["ejector"] += [
        config["ejector"][0] | {"outlet": outlet, "pin": 5 + n, "position_mm": 700 + 150 * n}
        for n, outlet in enumerate(OUTLET_BY_GRADE.values())
    ]
    path.write_text(tomlkit.dumps(config))
    cropline("recipe", "examples", path)
    apples = Path(folder, "recipes/apples.toml")
    recipe = tomlkit.loads(apples.read_text())
    for grade, outlet in OUTLET_BY_GRADE.items():
        recipe["grades"][grade]["outlet"] = outlet
    apples.write_text(tomlkit.dumps(recipe))
    return path


def routing(config: Path, out: Path, items: int) -> None:
    options = "--recipe", "apples", "--lot", "A", "--items", items, "--out", out, *FAULTS
    summary = json.loads(cropline("simulate", config, "--json", *options))
    figures = "{items} items, {misrouted} misrouted, {late} late, {uninspected} uninspected"
    print(f"| Four outlets; stalls, stops, speed changes | {figures.format(**summary)} |")
    again = json.loads(cropline("recipe", "try", config, "apples", "--data", out, "--json"))
    print(f"| The same recipe tried on those records | {again['changed']} change grade |")


def trying(config: Path, out: Path, items: int) -> None:
    with closing(Journal(out)) as journal:
        records = list(journal.records())
        journal.append(records[n % len(records)] for n in range(items - len(records)))
    start_s = time.perf_counter()
    cropline("recipe", "try", config, "citrus", "--data", out)
    print(f"| `recipe try` on {items:,} items | {time.perf_counter() - start_s:.1f} s |")


def polled(config: Path, items: int, polling: bool) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = "--realtime", "--recipe", "apples", "--items", items, "--modbus", port, "--json"
    command, reads_s = [CROPLINE, "simulate", config, *map(str, options)], []
    with subprocess.Popen(command, stdout=subprocess.PIPE) as station:
        while polling and station.poll() is None:
            time.sleep(0.5)
            with suppress(ModbusException), ModbusTcpClient("127.0.0.1", port=port) as plc:
                while plc.connected:
                    start_s = time.perf_counter()
                    plc.read_holding_registers(0, count=42)
                    reads_s.append(time.perf_counter() - start_s)
        summary = json.loads(station.communicate()[0])
    figures = "{misrouted} misrouted, {late} late, valve p99 {valve_late_p99_ms:.2f} ms"
    name = "no Modbus client"
    if polling:
        p99_ms = 1000 * sorted(reads_s)[int(0.99 * len(reads_s))]
        name = f"a client reading {len(reads_s) / sum(reads_s):,.0f} times a second"
        figures += f"; read p99 {p99_ms:.1f} ms"
    print(f"| {items} items in real time, {name} | {figures.format(**summary)} |")


def main(scale: float = 1.0) -> None:
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # The station goes away at its end.
    print("| Run | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        config, out = write_grader(folder), Path(folder, "out")
        routing(config, out, round(2000 * scale))
        trying(config, out, round(100_000 * scale))
        for polling in False, True:
            polled(config, round(100 * scale), polling)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
