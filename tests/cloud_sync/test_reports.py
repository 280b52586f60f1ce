"""Reports, from a journal and from the server's database."""

import csv
import io
import json
import os
import sqlite3
from collections import Counter
from contextlib import closing, nullcontext
from datetime import UTC, datetime
from random import Random
from zoneinfo import ZoneInfo

import cv2
import numpy as np
import pytest
import sqlalchemy as sa
from alembic import command

from backends import postgresql
from cropline_cloud_sync.protocol.jpeg import pack_map, small_jpeg
from cropline_cloud_sync.protocol.messages import Example, Sample
from cropline_cloud_sync.reporting.listing import listing
from cropline_cloud_sync.reporting.outcome import Outcome
from cropline_cloud_sync.reporting.report import make_report
from cropline_cloud_sync.reporting.selection import Selection, between
from cropline_cloud_sync.server.database import alembic_config, open_database
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.intake.samples import forget_oldest, is_map, store_sample
from cropline_cloud_sync.server.report_source import ServerSource, view_jpeg
from cropline_edge.journal.report_source import JournalSource
from cropline_edge.journal.store import Journal
from cropline_models.errors import InputError
from packhouse import START_S, graded, period, periods, stamp, to_journal, to_server

HOUR_S, DAY_S = 3600, 86_400
ODD = "=1+1;<img src=x>[red]'é"


@pytest.fixture
def journal(tmp_path, started):
    return started(Journal(tmp_path))


def report_of(journal, **selection):
    return make_report(JournalSource(journal), Selection(**selection))


def time_s(record):
    return datetime.fromisoformat(record["time"]).timestamp()


@pytest.fixture(params=[nullcontext, postgresql], ids=["sqlite", "postgresql"])
def engine(request, tmp_path):
    with request.param() as url:
        yield (opened := open_database(tmp_path, url))
        opened.dispose()


def test_journal_and_server_agree_with_a_plain_count(journal, engine):
    items, times = [], []
    for n, (lot, shift) in enumerate([("A", "early"), (ODD, "early"), ("A", "late"), (None, None)]):
        labels = {"start_s": START_S + 4800 * n, "lot": lot, "shift": shift}
        items += graded(400, every_s=12, **labels)
        times += periods(4800, **labels)
    to_journal(journal, items, times)
    to_server(engine, items[700:], times[200:])  # Out of order, and partly twice.
    to_server(engine, items[:900], times[:300])
    random = Random(0)
    with engine.connect() as db:
        command.check(alembic_config(db))
        for _ in range(15):
            from_s, to_s = sorted(START_S + 60 * n for n in random.sample(range(330), 2))
            names = {
                "lot": random.choice([None, "A", ODD]),
                "shift": random.choice([None, "early"]),
            }
            selection = Selection(**names, from_s=from_s, to_s=to_s)
            named = {key: name for key, name in names.items() if name}.items()
            own, spent = (
                [r for r in each if from_s <= time_s(r) < to_s and named <= r.items()]
                for each in (items, times)
            )
            found = make_report(JournalSource(journal), selection)
            assert found == make_report(ServerSource(db, None), selection)
            assert Counter((r["grade"], r["size"]) for r in own) == {
                (grade["grade"], size["size"]): size["items"]
                for grade in found["grades"]
                for size in grade["sizes"]
            }
            assert found["packed"] == sum(r["sells"] and r["outlet"] == "end" for r in own)
            assert Counter(r["reason"] for r in own if r["reason"]) == {
                row["reason"]: row["items"] for row in found["uninspected_reasons"]
            }
            assert Counter(r["state"] for r in spent if r["state"] != "running") == {
                row["state"]: row["seconds"] / 30 for row in found["downtime"]
            }
        for kind in "lot", "shift":
            both = JournalSource(journal), ServerSource(db, None)
            assert listing(both[0], kind, Selection()) == listing(both[1], kind, Selection()) != []


def test_grades_keep_the_recipes_order_and_sizes_that_of_their_diameters(journal):
    to_journal(journal, items := list(graded(1000)))
    found = report_of(journal)
    grades = ["Extra", "Class I", "Class II", "Juice", "reject", "uninspected"]
    assert [each["grade"] for each in found["grades"]] == grades
    assert [each["size"] for each in found["sizes"]] == ["150", "125", "100", "88", "72", None]
    assert [each["text"] for each in found["rejects"]] == ["scab", "too small", "rot"]
    juice = [r["measures"]["diameter_mm"] for r in items if r["grade"] == "Juice"]
    assert found["grades"][3]["mean_diameter_mm"] == pytest.approx(np.mean(juice), abs=0.05)


def test_without_a_recipe_verdicts_are_grades_and_a_missed_reject_is_told(journal):
    plain = {"views": [], "label": "rot", "planned_outlet": "bin", "outlet": "bin"}
    changes = [{"verdict": "pass"}] * 2 + [
        {"verdict": "reject", "outlet": "end", "rule": "missing:width_mm"}
    ]
    changes += [{"verdict": "reject", "outlet": "end", "shadow": True}, {"kind": "ground"}]
    to_journal(journal, [stamp(n, START_S) | plain | each for n, each in enumerate(changes)])
    found = report_of(journal)
    assert [(each["grade"], each["items"]) for each in found["grades"]] == [
        ("pass", 2),
        ("reject", 2),
    ]
    assert (found["pack_out"], found["astray"], found["shadow"]) == (0.5, 1, 1)
    assert found["notes"][0] == "1 item should have been taken out, and may be in the pack."
    texts = {each["text"] for each in found["rejects"]}
    assert texts == {"rot", "rot, with no sure width_mm to grade it by"}


def test_simulated_records_never_mix_with_real_ones(journal):
    to_journal(journal, [*graded(5, lot="A", simulated=True), *graded(2, lot="B", simulated=True)])
    to_journal(journal, graded(3, lot="A"), periods(60, lot="A", simulated=True))
    asked = {}, {"lot": "A"}, {"lot": "A", "simulated": True}, {"lot": "B"}
    found = [report_of(journal, **each) for each in asked]
    assert [(r["items"], r["simulated"]) for r in found] == [(3, 0), (3, 0), (5, 1), (2, 1)]
    assert found[1]["availability"] is None
    to_journal(journal, graded(4, START_S + DAY_S, simulated=True))
    assert report_of(journal, from_s=START_S + DAY_S)["items"] == 0
    assert [e["items"] for e in listing(JournalSource(journal), "lot", Selection())] == [3]


def test_a_shifts_name_returns_each_day_and_the_night_between_is_not_its_downtime(journal):
    for day in range(3):
        start_s = START_S + day * DAY_S
        times = [period(start_s + n * HOUR_S, HOUR_S, "running", shift="day") for n in (0, 2)]
        times += [period(start_s + HOUR_S, HOUR_S, "off", shift="day")]
        times += [period(start_s + 3 * HOUR_S, 21 * HOUR_S, "off", shift="day")]
        to_journal(journal, graded(10 + day, start_s, shift="day"), times)
    assert [e["items"] for e in listing(JournalSource(journal), "shift", Selection())] == [
        12,
        11,
        10,
    ]
    latest = report_of(journal, shift="day")
    assert (latest["items"], latest["running_s"], latest["down_s"]) == (12, 2 * HOUR_S, HOUR_S)
    assert report_of(journal, shift="day", from_s=START_S)["items"] == 33


def test_12_a_jump_of_the_clock_loses_no_item_and_is_no_downtime(journal):
    year_s = 365 * DAY_S
    items = [*graded(5, START_S - year_s, lot="A"), *graded(7, lot="A")]
    to_journal(journal, items, [period(START_S - year_s + 60, year_s - 60, "off", lot="A")])
    found = report_of(journal, lot="A")
    assert (found["items"], found["down_s"]) == (12, 0)


def test_times_are_read_in_the_readers_zone():
    zone = ZoneInfo("Europe/Paris")
    from_s, to_s = between("2025-03-30", "2025-03-30", zone)
    assert (from_s, to_s - from_s) == (
        datetime(2025, 3, 29, 23, tzinfo=UTC).timestamp(),
        23 * HOUR_S,
    )
    assert between("2025-03-14 07:00:20", "2025-03-14T06:00:40Z", zone) == (START_S, START_S + 60)
    assert between("yesterday", None, zone)[0] < between("6:00", None, zone)[0]
    for start, end in (
        ("14/03/2025", None),
        ("0001-01-01", None),
        (" ", None),
        ("today", "yesterday"),
    ):
        with pytest.raises(InputError):
            between(start, end, zone)


def test_the_command_gives_a_table_json_a_page_and_a_safe_sheet(journal, tmp_path, cropline):
    items = list(graded(300, lot=ODD))
    (tmp_path / "pictures").mkdir()
    for record in (each for each in items if each["label"] == "rot"):
        record["views"][0]["picture"] = name = f"pictures/{record['id']}.jpg"
        cv2.imwrite(str(tmp_path / name), np.full((40, 40, 3), 90, np.uint8))
    to_journal(journal, graded(50, lot="other"), periods(300, lot=ODD))
    with closing(sqlite3.connect(tmp_path / "journal.db")) as db, db:  # As after a restore.
        db.executemany("INSERT INTO items VALUES (NULL, ?)", zip(map(json.dumps, items)))
    page, sheet = tmp_path / "out/lot.html", tmp_path / "out/lot.CSV"
    local = {"env": os.environ | {"TZ": "Asia/Kolkata"}}
    shown = cropline("report", tmp_path, "--lot", ODD, "-o", page, "-o", sheet, **local).stdout
    assert f"Lot {ODD}" in shown and "300 items" in shown and "11:30 to 11:35 IST" in shown
    html = page.read_text()
    assert html.count("<img") == html.count('<img src="data:image/jpeg') == 4 and "http" not in html
    rows = list(csv.DictReader(io.StringIO(sheet.read_text("utf-8-sig"))))
    assert sum(int(row["items"]) for row in rows if row["section"] == "pack-out") == 300
    assert {(row["lot"], row["from"]) for row in rows} == {(f"'{ODD}", "2025-03-14 11:30")}
    lists = json.loads(cropline("report", tmp_path, "--list", "--json", "-o", sheet).stdout)
    assert {lot["name"]: lot["items"] for lot in lists["lots"]} == {ODD: 300, "other": 50}

    assert "'other'" in cropline("report", tmp_path, "--lot", "othr", status=2).stderr
    sheet.write_text("my own figures")
    assert "is no report" in cropline("report", tmp_path, "-o", sheet, status=2).stderr
    assert sheet.read_text() == "my own figures"


def test_the_server_keeps_examples_and_marks_only_what_it_shows(tmp_path, started):
    home = started(Home(tmp_path, unlabelled_samples=1))
    rejects = [each for each in graded(200, lot="A") if each["label"] == "scab"][:3]
    to_server(home.engine, rejects)
    heat = np.zeros((96, 96), np.uint8)
    heat[:48, :48] = 255
    jpeg = small_jpeg(np.full((100, 100, 3), 120, np.uint8))
    common = {"simulated": False, "crop": "apples", "model": "0" * 64, "verdict": "reject"}
    common |= {"label": "scab", "score": 1, "doubt": None, "random": False, "camera": "top"}
    common |= {"views": 1, "position": 0, "view_score": 1, "jpeg": jpeg}
    example = Example(reason=Outcome.of(rejects[0]).reason.key, lot="A", shift=None)
    for record, shows in zip(rejects, (example, None, None), strict=True):
        sample = Sample(id=record["id"], defect_map=pack_map(heat), example=shows, **common)
        store_sample(home, "line-1", sample)
    forget_oldest(home, 1)
    with home.engine.connect() as db:
        source = ServerSource(db, home.storage)
        (picture,) = make_report(source, Selection("A"))["rejects"][0]["pictures"]
        drawn = cv2.imdecode(np.frombuffer(source.jpeg(picture), np.uint8), cv2.IMREAD_COLOR)
        assert view_jpeg(db, home.storage, picture["sample"], 0, marked=False) == jpeg
    assert picture["item"] == rejects[0]["id"]
    assert np.ptp(drawn[20, 20]) > 50 > np.ptp(drawn[80, 80])
    assert [path.read_bytes() for path in tmp_path.rglob("*.jpg")] == [jpeg] * 2
    assert not any(map(is_map, [b"", b"abc", bytes(100**2)]))


def test_an_earlier_database_keeps_its_counts(tmp_path, started):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/server.db")
    with engine.begin() as db:
        command.upgrade(alembic_config(db), "0002")
        db.exec_driver_sql("INSERT INTO stations (name, simulated) VALUES ('line', 0)")
        for lot in "AB":
            db.exec_driver_sql(f"INSERT INTO counts VALUES (1,0,0,'{lot}','pass','',5,1,0,0,0,0)")
    engine.dispose()
    with started(Home(tmp_path)).engine.connect() as db:
        assert db.exec_driver_sql("SELECT verdict, count, late FROM counts").all() == [
            ("pass", 10, 2)
        ]
