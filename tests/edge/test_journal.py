import json
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import pytest

import rigs
from cropline_edge.core.item import Finished
from cropline_edge.journal import pictures
from cropline_edge.journal.recorder import Recorder
from cropline_edge.journal.store import Journal
from cropline_models.errors import InputError
from waiting import wait_for


def stored(folder):
    with closing(Journal(folder)) as journal:
        return [json.loads(text) for text in journal.records()]


def recorder_in(folder):
    station = rigs.config({"station.data_dir": str(folder)}).station
    return Recorder(station, simulated=False)


def finished(number):
    return Finished(
        {"number": number, "verdict": "pass", "sells": True, "late": False, "views": []}, []
    )


def test_every_item_has_one_whole_record(tmp_path, demo_model, cropline):
    run = rigs.simulate(tmp_path, demo_model, items=30)
    assert stored(tmp_path) == run.records and len(run.records) == 30
    rejected = next(record for record in run.records if record["verdict"] == "reject")
    assert (rejected["model"], rejected["simulated"]) == (demo_model.sha256, True)
    assert rejected["score"] == max(view["score"] for view in rejected["views"])
    assert None not in rejected["timings"].values()
    printed = cropline("journal", tmp_path, "--last", 2, "--json").stdout.splitlines()
    assert list(map(json.loads, printed)) == run.records[-2:]
    manual = (Path(__file__).parents[2] / "docs/records.md").read_text()
    keys = [*rejected, *rejected["views"][0], *rejected["timings"]]
    assert [key for key in keys if f"`{key}`" not in manual] == []


def test_rejected_and_doubtful_views_are_saved(tmp_path, demo_model):
    for record in rigs.simulate(tmp_path, demo_model, items=30).records:
        for view in record["views"]:
            doubtful = view["score"] >= record["threshold"] - 0.1
            assert ("picture" in view) == (record["verdict"] == "reject" or doubtful)
            assert "picture" not in view or cv2.imread(str(tmp_path / view["picture"])) is not None


def test_the_quota_holds_across_restarts_and_keeps_the_newest(tmp_path, demo_model):
    for _ in range(2):
        run = rigs.simulate(tmp_path, demo_model, {"station.pictures_mb": 0.1}, items=40)
    files = list((tmp_path / "pictures").iterdir())
    assert 40_000 < sum(file.stat().st_size for file in files) <= 100_000
    newest = [v["picture"] for r in run.records for v in r["views"] if "picture" in v][-1]
    assert tmp_path / newest in files
    assert len({record["id"] for record in stored(tmp_path)}) == 80


def test_a_nearly_full_disk_costs_pictures_and_not_records(tmp_path, demo_model, monkeypatch):
    monkeypatch.setattr(pictures, "RESERVED_BYTES", 10**18)
    rigs.simulate(tmp_path, demo_model, items=20)
    assert (len(stored(tmp_path)), list((tmp_path / "pictures").iterdir())) == (20, [])


def test_records_wait_while_the_disk_refuses_them(tmp_path):
    recorder = recorder_in(tmp_path)
    with closing(sqlite3.connect(tmp_path / "journal.db")) as other:
        other.execute(
            "CREATE TRIGGER no BEFORE INSERT ON items BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
        for number in range(5):
            recorder.add(finished(number))
        assert "full" in wait_for(lambda: recorder.problem)
        other.execute("DROP TRIGGER no")
    wait_for(lambda: recorder.problem is None)
    recorder.close()
    assert [record["number"] for record in stored(tmp_path)] == [0, 1, 2, 3, 4]


def test_two_stations_cannot_share_a_folder(tmp_path):
    with closing(recorder_in(tmp_path)), pytest.raises(InputError, match="another station"):
        recorder_in(tmp_path)


def test_a_damaged_or_newer_journal_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "journal.db"
    with closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer cropline"):
        Journal(tmp_path)
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="move it aside"):
        Journal(tmp_path)
    assert path.read_bytes() == b"not a database" * 100
