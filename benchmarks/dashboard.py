"""The start of `serve`, the API, and the pages in Chromium, on a small server and a large one."""

import itertools
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import httpx
from commands import print_heads, print_row
from playwright.sync_api import Browser, sync_playwright

import rigs
from brokers import listening, publish
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.intake.records import Arrival, RecordStore, read_record
from cropline_edge.demo.model import cached_demo_model
from fleets import CROPLINE, Server
from packhouse import graded, periods, to_server

# Lines, items, and samples a line.
SIZES = {"1 line, 1,000 items": (1, 1000, 100), "170 lines, a million items": (170, 10**6, 1000)}
LOTS, LOT_S, LOTS_A_SHIFT = 9, 9000, 3
ROUTES = [
    "/api/stations",
    "/api/stations/line-0/items",
    "/api/stations/line-0/series?window=1h",
    "/api/stations/line-0/series?window=7d",
    "/api/review",
    "/api/lots",
    "/api/report?lot=lot-7",
    "/api/report",
    "/metrics",
]
# Each page's path, and the last thing that it draws.
PAGES = {
    "Lines": ("/", ".line"),
    "A station": ("/stations/1", ".chart canvas"),
    "Reports": ("/reports", "[data-list=lot] a"),
    "A lot's report": ("/report?lot=lot-7", "h1"),
    "Review": ("/review", "[data-sample]"),
    "Models": ("/models", ".page button"),
}


def fill(home: Home, lines: int, items: int, samples: int) -> None:
    """The first line has half of the items. All work on the same lots, over the last day."""
    typical = [(read_record(record), json.dumps(record)) for record in graded(5003)]
    store, now_s, records = RecordStore(home.engine), t.calendar_s(), itertools.cycle(typical)
    others = items // 2 // max(lines - 1, 1)
    for line, count in enumerate([items - others * (lines - 1)] + [others] * (lines - 1)):
        names = [
            {"lot": f"lot-{n}", "shift": ("early", "late", "night")[n // LOTS_A_SHIFT]}
            for n in range(LOTS)
        ]
        arrivals = (
            Arrival(f"line-{line}", record.model_copy(update=changes), time_s, text)
            for n, (record, text) in zip(range(count), records, strict=False)
            for changes in [names[n * LOTS // count] | {"id": f"{n:024}"}]
            for time_s in [now_s - LOTS * LOT_S * (1 - n / count)]
        )
        while part := list(itertools.islice(arrivals, 20_000)):
            store.store(part)
        for n in range(LOTS * (line == 0)):
            start_s = round(now_s) - (LOTS - n) * LOT_S
            to_server(home.engine, (), periods(LOT_S, start_s, **names[n]), "line-0")
    sample = {"crop_id": 1, "received_s": now_s, "complete": True, "random": True, "score": 0.1}
    sample |= {"held_out": False, "verdict": "pass", "predicted": "good"}
    with home.engine.begin() as db:
        crop = f"crop-{cached_demo_model().sha256[:8]}"
        db.execute(t.crops.insert().values(name=crop, simulated=False))
        for n in range(samples):
            rows = [{"key": f"{n:08}-{s}", "station_id": s} for s in range(1, lines + 1)]
            label = None if n % 100 else "good"
            db.execute(t.samples.insert(), [sample | row | {"label": label} for row in rows])


def report_for_all(folder: Path, server: Server, lines: int) -> None:
    """Give every line the profile and health of a short simulation."""
    with listening(server.broker) as messages:
        options = "--items", "20", "--broker", server.broker
        subprocess.check_output([CROPLINE, "simulate", rigs.write_config(folder), *options])
    payloads = {message.topic.rpartition("/")[2]: message.payload for message in messages}
    for line, name in itertools.product(range(lines), ("profile", "health")):
        payload = json.dumps(json.loads(payloads[name]) | {"simulated": False})
        publish(server.broker, f"cropline/line-{line}/{name}", payload)
    server.until("stations", lambda stations: all(each["model"] for each in stations))


def median_ms(action: Callable[[], object], times: int) -> int:
    taken_s = []
    for _ in range(times):
        start_s = time.perf_counter()
        action()
        taken_s.append(time.perf_counter() - start_s)
    return round(1000 * statistics.median(taken_s))


def time_server(folder: Path, browser: Browser, lines: int, items: int, samples: int) -> dict:
    with closing(Home(folder / "server")) as home:
        fill(home, lines, items, samples)
    start_s = time.perf_counter()
    with closing(Server(folder / "server")) as server:
        figures = {"`serve`, until it answers": round(1000 * (time.perf_counter() - start_s))}
        assert sum(station["items"] for station in server.get("stations")) == items
        report_for_all(folder, server, lines)
        headers = {"Authorization": f"Bearer {server.token}"}
        with httpx.Client(base_url=server.url, headers=headers, trust_env=False) as http:
            for path in ROUTES:
                figures[f"`{path}`"] = median_ms(lambda p=path: http.get(p).raise_for_status(), 5)
        with closing(browser.new_page(extra_http_headers=headers)) as page:

            def draw(path: str, last: str) -> None:
                page.goto(server.url + path, wait_until="commit")
                page.wait_for_function("last => document.querySelector(last)", arg=last)

            figures["A station, with an empty cache"] = median_ms(
                lambda: draw(*PAGES["A station"]), 1
            )
            for name, (path, last) in PAGES.items():
                figures[name] = median_ms(lambda path=path, last=last: draw(path, last), 3)
    return figures


def main() -> None:
    columns = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for size in SIZES.values():
            with tempfile.TemporaryDirectory() as folder:
                columns.append(time_server(Path(folder), browser, *size))
    print_heads("Median, ms", *SIZES)
    for name in columns[0]:
        print_row(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
