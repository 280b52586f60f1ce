"""CROPLINE_SOAK_ITEMS and CROPLINE_SOAK_S set their sizes. With `-s` they print their figures."""

import json
import logging
import os
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path
from statistics import median

import psutil
import pytest

import rigs
from cropline_cloud_sync.embedded_broker import embedded_broker
from cropline_edge.sim.faults import BELT_FAULTS
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.sim.simulation import Simulation, plant_for, simulated
from known_scenes import KnownModel, without_pixels
from rigs import NO_EYE, TWO_LANES

pytestmark = pytest.mark.soak

ITEMS = int(os.environ.get("CROPLINE_SOAK_ITEMS", 1_000_000))
SECONDS = int(os.environ.get("CROPLINE_SOAK_S", 1200))
ITEMS_PER_S = 30
# SQLite's page cache and the allocator's arenas take this much to settle.
MAX_GROWTH_MB = 5
TOP, LEFT, RIGHT = rigs.table()["camera"]
BRISK = {
    "belt.speed_mm_s": 800,
    "belt.encoder.pin_b": None,
    "model.view_ms": 2,
    "camera": [TOP, LEFT],
    "ejector.0.position_mm": 700,
    "station.pictures_mb": 0,
}
# Without a photo-eye nothing sees a fruit while all cameras are down, as two at times are.
THREE = BRISK | {"camera": [TOP, LEFT, RIGHT]}
# With each one's share of the items. Drawing and classifying costs several times all the rest.
LAYOUTS = {
    "photo-eye": (BRISK, 0.59, False),
    "cameras alone": (THREE | NO_EYE, 0.2, False),
    "two lanes": (THREE | TWO_LANES, 0.2, False),
    "photo-eye, pixels": (BRISK, 0.005, True),
    "cameras alone, pixels": (THREE | NO_EYE, 0.005, True),
}


def growth_mb(samples_bytes):
    """From the second quarter of a run, when all has started, to the last."""
    quarter = len(samples_bytes) // 4
    return (median(samples_bytes[-quarter:]) - median(samples_bytes[quarter : 2 * quarter])) / 1e6


def assert_true_records(summary, folder, items):
    assert summary["items"] == items
    assert summary["misrouted"] == summary["unrecorded"] == 0
    # With no photo-eye, three glints on one spot of belt pass for an item, and are diverted.
    assert summary["phantoms"] <= items // 100_000
    with closing(sqlite3.connect(folder / "journal.db")) as journal:
        assert journal.execute("SELECT count(*) FROM items").fetchone() == (summary["records"],)


def figures(summary):
    keys = (
        "items",
        "records",
        "passed",
        "rejected",
        "uninspected",
        "late",
        "misrouted",
        "unrecorded",
    )
    return ", ".join(f"{summary[key]} {key}" for key in keys)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_million_items_with_every_fault(tmp_path, demo_model, monkeypatch, caplog, layout):
    caplog.set_level(logging.ERROR, "cropline_edge")  # Or pytest would keep every alarm.
    changes, share, pixels = LAYOUTS[layout]
    items, seed = round(share * ITEMS), list(LAYOUTS).index(layout)
    config = simulated(rigs.config(changes), tmp_path)
    plant = plant_for(
        config, RenderedProduce(seed), items, seed, BELT_FAULTS, 8 * config.belt.lanes
    )
    if not pixels:
        without_pixels(plant, monkeypatch)
    samples_bytes, began_s = [], time.process_time()

    def watch(record):
        assert record["verdict"] != "pass" or all(v["score"] is not None for v in record["views"])
        if record["number"] % max(items // 200, 1) == 0:
            samples_bytes.append(psutil.Process().memory_info().rss)

    summary = Simulation(plant, demo_model if pixels else KnownModel()).run(on_record=watch)
    print(
        f"\n{layout}: {figures(summary)}; memory grew {growth_mb(samples_bytes):.1f} MB; "
        f"{time.process_time() - began_s:.0f} s of CPU"
    )
    assert_true_records(summary, tmp_path, items)
    assert not [text for text in summary["alarms"] if "don't move" in text or "disk" in text]
    assert min(summary[key] for key in ("passed", "rejected", "uninspected", "late")) > 0
    assert growth_mb(samples_bytes) < MAX_GROWTH_MB
    (tmp_path / "journal.db").unlink()  # A million records take a gigabyte.


def test_twenty_minutes_at_full_rate_in_real_time(cropline, tmp_path, demo_model):
    cameras = [TOP | {"name": f"c{n}", "source": f"c{n}", "fps": 60} for n in range(4)]
    changes = {"belt.speed_mm_s": 3000, "belt.encoder.mm_per_pulse": 2, "model.view_ms": 2}
    ejector = rigs.ejector(17, position_mm=1000, open_lag_ms=6, close_lag_ms=8)
    config = rigs.write_config(tmp_path, changes | {"camera": cameras, "ejector": [ejector]})
    items, folder = ITEMS_PER_S * SECONDS, tmp_path / "out"
    command = [Path(sys.executable).with_name("cropline"), "simulate", config, "--realtime"]
    command += ["--rate", ITEMS_PER_S, "--items", items, "--out", folder, "--json"]
    command += ["--record", tmp_path / "recording"]
    samples_bytes = defaultdict(list)
    with (
        embedded_broker() as broker,
        psutil.Popen([*map(str, command), "--broker", broker], stdout=subprocess.PIPE) as station,
    ):
        while station.poll() is None:
            with suppress(psutil.Error):
                for each in station, *station.children():
                    if size := each.memory_info().rss:
                        name = "vision" if each is station else each.cmdline()[-2]
                        samples_bytes[name, each.pid].append(size)
            time.sleep(0.5)
        summary = json.loads(station.stdout.read())
    grown_mb = {name: growth_mb(each) for (name, _), each in samples_bytes.items() if len(each) > 8}
    print(
        f"\n{summary['items_per_s']} a second: {figures(summary)}; valves up to "
        f"{summary['valve_late_p99_ms']} ms late (p99); memory grew, in MB: {grown_mb}"
    )
    assert_true_records(summary, folder, items)
    assert summary["unsent"] == 0 and summary["uninspected"] < 0.01 * items
    assert grown_mb.keys() >= {"vision", "motion", "uplink"}
    assert max(grown_mb.values()) < MAX_GROWTH_MB
    replayed = json.loads(cropline("replay", tmp_path / "recording", "--json").stdout)
    assert replayed["identical"] and replayed["items"] == summary["records"]
