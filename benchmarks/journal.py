"""A journal of a million items: starts, commands and salvage. And what a power cut can cost."""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import journals
import rigs
from brokers import items_in, listening
from cropline_cloud_sync.embedded_broker import embedded_broker
from cropline_edge.demo.model import cached_demo_model
from cropline_edge.journal.rounds import ROUND_EVERY_S
from cropline_edge.journal.salvage import Salvage, set_aside
from cropline_edge.journal.store import Journal
from fleets import CROPLINE, Service
from packhouse import START_S, periods, to_journal
from waiting import wait_for

ITEMS, LOT_ITEMS, ITEMS_PER_S = 1_000_000, 50_000, 30
WATCHED_S = 10


def repeated(records: list[dict]) -> Iterator[str]:
    """A simulated line's records, over and over, in lots."""
    blank = {"id": "@id", "time": "@time", "lot": "@lot"}
    texts = [json.dumps(record | blank, separators=(",", ":")) for record in records]
    for n, text in zip(range(ITEMS), itertools.cycle(texts)):
        moment = datetime.fromtimestamp(START_S + n / ITEMS_PER_S, UTC).isoformat()
        lot = f"lot-{n // LOT_ITEMS}"
        yield text.replace("@id", f"run-{n}").replace("@time", moment).replace("@lot", lot)


def timed_s(work: Callable[[], object], runs: int = 3) -> float:
    spent_s = []
    for _ in range(runs):
        start_s = time.monotonic()
        work()
        spent_s.append(time.monotonic() - start_s)
    return statistics.median(spent_s)


def command(*words: object) -> Callable[[], object]:
    return lambda: subprocess.check_call([CROPLINE, *words], stdout=subprocess.DEVNULL)


def first_record(folder: Path) -> None:
    """The station's whole dealing with the journal, from its start to its stop."""
    with closing(journals.recorder_in(folder)) as recorder:
        recorder.add(journals.finished(1))


def first_verdict_s(folder: Path) -> float:
    """On virtual time, so no fruit has to travel first."""
    config = rigs.write_config(folder)
    return timed_s(command("simulate", config, "--items", "1", "--out", folder))


def uplink_start_s(folder: Path, url: str) -> float:
    config = rigs.write_config(folder, {"station.data_dir": str(folder), "mqtt": {"broker": url}})
    with listening(url) as messages:
        start_s, uplink = time.monotonic(), Service("uplink", config)
        wait_for(lambda: items_in(messages))
        spent_s = time.monotonic() - start_s
        uplink.kill()
    return spent_s


def build(folder: Path) -> None:
    records = rigs.simulate(folder / "simulated", cached_demo_model(), items=50).records
    for name, count in ("small", 1000), ("large", ITEMS):
        (folder / name).mkdir()
        texts = itertools.islice(repeated(records), count)
        with closing(Journal(folder / name, synced=False)) as journal:
            while batch := list(itertools.islice(texts, 5000)):
                journal.append(batch)
            to_journal(journal, (), periods(count // ITEMS_PER_S, simulated=True))


def commands(folder: Path) -> None:
    print("| Seconds | 1,000 items | 1,000,000 items |\n|---|---|---|")
    with embedded_broker(0) as broker:
        rows: dict[str, Callable[[Path], float]] = {
            "`journal --last 100`": lambda at: timed_s(command("journal", at, "--last", "100")),
            "`journal --json`": lambda at: timed_s(command("journal", at, "--json"), 1),
            "`report`": lambda at: timed_s(command("report", at)),
            "`report --lot`": lambda at: timed_s(command("report", at, "--lot", "lot-0")),
            "`uplink`, to its first records": lambda at: uplink_start_s(at, broker),
            "`simulate --items 1`, from start to exit": first_verdict_s,
            "The station opens it, writes and closes": lambda at: timed_s(lambda: first_record(at)),
        }
        for name, time_s in rows.items():
            print(f"| {name} | {time_s(folder / 'small'):.2f} | {time_s(folder / 'large'):.2f} |")
    print(f"\nIt takes {(folder / 'large/journal.db').stat().st_size / ITEMS:.0f} bytes an item.")


def salvage(folder: Path) -> None:
    journals.garble_header(folder / "large")
    set_aside(folder / "large")
    start_s, steps = time.monotonic(), 0
    with closing(Journal(folder / "large")) as journal:
        salvaging = Salvage(journal)
        ready_s = time.monotonic() - start_s
        while "being salvaged" in salvaging.step():
            steps += 1
        print(
            f"With its header destroyed, new records wait {ready_s:.1f} s. Salvage returns "
            f"{journal.unstored_count():,} in {time.monotonic() - start_s:.0f} s of work, which a "
            f"station spreads over {steps * ROUND_EVERY_S / 60:.0f} minutes."
        )


def power_cut(folder: Path) -> None:
    """Another connection sees a record only once its commit is synced."""
    most = 0
    with closing(journals.recorder_in(folder)) as recorder, closing(Journal(folder)) as reader:
        start_s = time.monotonic()
        for number in range(1, WATCHED_S * ITEMS_PER_S + 1):
            time.sleep(max(start_s + number / ITEMS_PER_S - time.monotonic(), 0))
            recorder.add(journals.rejected(number))
            most = max(most, number - reader.last_seq())
    print(f"At {ITEMS_PER_S} items a second, at most {most} records were not yet synced.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in power_cut, build, commands, salvage:
            part(Path(scratch))
            sys.stdout.flush()
