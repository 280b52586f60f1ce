"""How long `cropline report` takes, from a journal of a million items."""

import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
from commands import print_heads, print_row
from lines import CROPLINE

from cropline_edge.journal.store import Journal
from cropline_edge.sim.rendered import render
from packhouse import START_S, graded, periods, to_journal

LOT_ITEMS, LOT_S, LOTS_A_SHIFT = 50_000, 9000, 3
JOURNAL_LOTS = 20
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
    print_heads("`cropline report`", "Wall, s", "CPU, s")
    for name, options in runs.items():
        walls_s, cpus_s = [], []
        for _ in range(3):
            start_s, cpu_s = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.check_output([CROPLINE, "report", folder, *options])
            walls_s.append(time.monotonic() - start_s)
            cpus_s.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_s)
        print_row(name, *(f"{statistics.median(each):.2f}" for each in (walls_s, cpus_s)))


def fill(folder: Path) -> None:
    (folder / "pictures").mkdir(exist_ok=True)
    cv2.imwrite(str(folder / "pictures/fruit.jpg"), render("bench", "scab", 0, 200).bgr)
    with closing(Journal(folder, synced=False)) as opened:
        for lot in lots():
            items = list(graded(LOT_ITEMS, every_s=LOT_S / LOT_ITEMS, **lot))
            for record in (each for each in items if not each["sells"]):
                record["views"][0]["picture"] = "pictures/fruit.jpg"
            to_journal(opened, items, periods(LOT_S, **lot))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch))
        time_commands(Path(scratch))
