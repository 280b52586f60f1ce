"""How long reports take, from a `journal` of a million items and a `server` of five million."""

import itertools
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import httpx

from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.intake.records import Arrival, RecordStore, read_record
from cropline_edge.journal.store import Journal
from cropline_edge.sim.rendered import render
from fleets import CROPLINE, Server
from packhouse import START_S, graded, periods, to_journal, to_server

LOT_ITEMS, LOT_S, LOTS_A_SHIFT = 50_000, 9000, 3
JOURNAL_LOTS, SERVER_LINES = 20, 5
ASKED = {
    "One lot": {"lot": "lot-7"},
    "One shift": {"shift": "late"},
    "A day, 06:17 to 06:17": {"from": "2025-03-14T06:17", "to": "2025-03-15T06:17"},
    "Everything": {},
}


def lots() -> Iterator[dict]:
    for n in range(JOURNAL_LOTS):
        shift = ("early", "late", "night")[n // LOTS_A_SHIFT % 3]
        yield {"start_s": START_S + n * LOT_S, "lot": f"lot-{n}", "shift": shift}


def time_commands(folder: Path) -> None:
    page = folder / "report.html"
    runs = {
        name: [part for key, value in query.items() for part in (f"--{key}", value)]
        for name, query in ASKED.items()
    }
    runs |= {"One lot, as a page": [*runs["One lot"], "-o", page], "The list": ["--list"]}
    print("| `cropline report` | Wall, s | CPU, s |\n|---|---|---|")
    for name, options in runs.items():
        walls_s, cpus_s = [], []
        for _ in range(3):
            start_s, cpu_s = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.check_output([CROPLINE, "report", folder, *options])
            walls_s.append(time.monotonic() - start_s)
            cpus_s.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_s)
        print(f"| {name} | {statistics.median(walls_s):.2f} | {statistics.median(cpus_s):.2f} |")


def journal(folder: Path) -> None:
    (folder / "pictures").mkdir(exist_ok=True)
    cv2.imwrite(str(folder / "pictures/fruit.jpg"), render("bench", "scab", 0, 200).bgr)
    with closing(Journal(folder, synced=False)) as opened:
        for lot in lots():
            items = list(graded(LOT_ITEMS, every_s=LOT_S / LOT_ITEMS, **lot))
            for record in (each for each in items if not each["sells"]):
                record["views"][0]["picture"] = "pictures/fruit.jpg"
            to_journal(opened, items, periods(LOT_S, **lot))
    time_commands(folder)


def server(folder: Path) -> None:
    """All lines work on each lot, so a lot has a quarter of a million items."""
    typical = [(read_record(record), json.dumps(record)) for record in graded(5003)]
    with closing(Home(folder)) as home:
        store = RecordStore(home.engine)
        for line, lot in itertools.product(range(SERVER_LINES), lots()):
            station, labels = f"line-{line}", {key: lot[key] for key in ("lot", "shift")}
            arrivals = [
                Arrival(station, record.model_copy(update=labels | {"id": key}), time_s, text)
                for n, (record, text) in zip(range(LOT_ITEMS), itertools.cycle(typical))
                for time_s in [lot["start_s"] + n * LOT_S / LOT_ITEMS]
                for key in [f"{time_s:.3f}"]
            ]
            store.store(arrivals)
            to_server(home.engine, (), periods(LOT_S, **lot), station)
    time_commands(folder)
    asked = {name: ("/report", query) for name, query in ASKED.items()}
    asked |= {"The page of lots and shifts": ("/reports", {})}
    print("\n| Dashboard | Median, ms |\n|---|---|")
    with closing(Server(folder)) as running:
        assert running.get("report")["items"] == SERVER_LINES * JOURNAL_LOTS * LOT_ITEMS
        headers = {"Authorization": f"Bearer {running.token}"}
        with httpx.Client(base_url=running.url, headers=headers, trust_env=False) as http:
            for name, (path, query) in asked.items():
                answers = [http.get(path, params=query).raise_for_status() for _ in range(9)]
                median_s = statistics.median(each.elapsed.total_seconds() for each in answers)
                print(f"| {name} | {1000 * median_s:.0f} |")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("journal", "server"):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"\nFrom the {part}:\n", flush=True)
            {"journal": journal, "server": server}[part](Path(scratch))
