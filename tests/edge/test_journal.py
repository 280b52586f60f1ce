import json
import math
import sqlite3
from contextlib import closing
from pathlib import Path

import cv2
import pytest

import rigs
from cropline_edge.journal.store import Journal
from cropline_models.errors import InputError
from journals import finished, recorder_in, stored
from packhouse import graded, to_journal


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


def test_a_figure_that_is_no_number_does_not_hold_up_the_journal(tmp_path):
    with closing(recorder_in(tmp_path)) as recorder:
        recorder.add(finished(1, measures={"diameter_mm": math.nan}))
    assert stored(tmp_path)[0]["measures"] == {"diameter_mm": None}


def test_two_stations_cannot_share_a_folder(tmp_path):
    with closing(recorder_in(tmp_path)), pytest.raises(InputError, match="another station"):
        recorder_in(tmp_path)


def test_a_newer_journal_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer cropline"):
        recorder_in(tmp_path)


def test_a_reader_that_lingers_does_not_make_the_log_grow(tmp_path):
    with closing(Journal(tmp_path)) as journal, closing(Journal(tmp_path)) as reader:
        to_journal(journal, graded(10))
        next(records := reader.records())
        to_journal(journal, graded(10, lot="later"))
        assert journal.query("PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)]
        assert len(list(records)) == 9
