"""A station's recorder fed by hand, what it leaves on disk, and ways to damage that."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing

import numpy as np

import rigs
from cropline_cloud_sync.reporting.report import make_report
from cropline_cloud_sync.reporting.selection import Selection
from cropline_edge.core.item import Finished, View
from cropline_edge.journal.recorder import Recorder
from cropline_edge.journal.report_source import JournalSource
from cropline_edge.journal.store import Journal
from packhouse import graded, periods, to_journal

PAGE = 4096
NOISE = np.random.default_rng(0).integers(0, 255, (96, 96, 3), np.uint8)


def recorder_in(folder):
    return Recorder(rigs.config({"station.data_dir": str(folder)}).station, simulated=False)


def finished(number, **more):
    record = {"number": number, "verdict": "pass", "sells": True, "late": False, "views": []}
    return Finished(record | more, [])


def rejected(number):
    """Its picture is worth saving."""
    record = finished(
        number, verdict="reject", sells=False, views=[{"camera": "top", "score": 1.0}]
    ).record
    return Finished(record | {"model": "0" * 64}, [View("top", 1, None, None, 0, 0, NOISE)])


def stored(folder):
    with closing(Journal(folder)) as journal:
        return [json.loads(text) for text in journal.records()]


def numbers(folder):
    return [record["number"] for record in stored(folder) if "number" in record]


def reported(folder):
    with closing(Journal(folder)) as journal:
        return make_report(JournalSource(journal), Selection())


def filled(folder, count, logged=0):
    """As a power cut leaves it, with the last `logged` only in the log. Some span several pages."""
    items = [r | {"notes": "x" * 9000 * (n % 50 == 7)} for n, r in enumerate(graded(count))]
    (live := folder / "live").mkdir(parents=True)
    with closing(Journal(live, synced=False)) as journal:
        to_journal(journal, items[: count - logged], periods(300))
        journal.query("PRAGMA wal_checkpoint(TRUNCATE)")
        for start in range(count - logged, count, 5):
            to_journal(journal, items[start : start + 5])
        for name in ("journal.db", "journal.db-wal"):
            shutil.copy(live / name, folder)
    shutil.rmtree(live)
    return items


def pretend_free(monkeypatch, free_bytes):
    usage = shutil.disk_usage(os.sep)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=free_bytes()))


def overwrite(path, offset, content):
    """From another process, since closing the file would drop this one's locks on it."""
    write = "import os, sys; os.pwrite(os.open(sys.argv[1], 1), os.read(0, 9999), int(sys.argv[2]))"
    subprocess.run([sys.executable, "-Sc", write, path, str(offset)], input=content, check=True)


def middle_of_the_records(folder):
    read = "import sys; data = open(sys.argv[1], 'rb').read(); key = b'\"verdict\": \"pass\"'; "
    read += "print(data.index(key, data.index(key) + data.count(key) * 300))"
    return int(subprocess.check_output([sys.executable, "-Sc", read, folder / "journal.db"]))


def cut_short(folder):
    os.truncate(path := folder / "journal.db", path.stat().st_size // 2 + 100)


def empty(folder):
    os.truncate(folder / "journal.db", 0)


def garble_header(folder):
    overwrite(folder / "journal.db", 0, b"not a database" * 20)


def garble_page(folder):
    start = middle_of_the_records(folder) // PAGE * PAGE
    overwrite(folder / "journal.db", start, NOISE.tobytes()[:PAGE])


def garble_record(folder):
    overwrite(folder / "journal.db", middle_of_the_records(folder), b"\xff\0")


def blank_rows(folder, table="uplink"):
    """Those of a small table lie at the end of its page."""
    with closing(Journal(folder)) as journal:
        ((page,),) = journal.query("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
    (folder / "journal.db-wal").touch()
    overwrite(folder / "journal.db", page * PAGE - PAGE // 2, bytes(PAGE // 2))


def garble_log(folder):
    overwrite(folder / "journal.db-wal", 32 + 24 + PAGE // 2, b"\xaa" * 4)


def garble_log_header(folder):
    overwrite(folder / "journal.db-wal", 0, b"\xaa" * 32)
