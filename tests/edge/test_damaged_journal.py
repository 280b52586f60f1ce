"""A damaged journal is set aside unchanged, and what can be read of it returns."""

import shutil
from contextlib import closing

import pytest

import journals as j
from cropline_edge.journal import room, rounds, salvage, writer
from cropline_edge.journal.database import JournalDamaged, damage_mark
from cropline_edge.journal.outbox import Outbox
from cropline_edge.journal.store import Journal
from waiting import wait_for

ITEMS, ASIDE = 400, "damaged-journal-0001"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(rounds, "ROUND_EVERY_S", 0.01)
    monkeypatch.setattr(writer, "CHECK_EVERY_S", 0.01)


def salvaged(recorder):
    wait_for(lambda: "salvaged.txt" in (recorder.problem or ""))


@pytest.mark.parametrize(
    ("damage", "logged", "least", "sums_whole"),
    [
        (j.cut_short, 0, 150, False),
        (j.empty, 100, 95, False),
        (j.garble_header, 0, ITEMS, True),
        (j.garble_page, 0, ITEMS - 10, True),
        (j.garble_record, 0, ITEMS - 1, True),
        (j.blank_rows, 0, ITEMS, True),
        (j.garble_log, 100, ITEMS, True),
        (j.garble_log_header, 100, ITEMS, True),
    ],
)
def test_a_damaged_journal_is_kept_and_salvaged(tmp_path, damage, logged, least, sums_whole):
    items = j.filled(tmp_path, ITEMS, logged)
    damage(tmp_path)
    before = {name: (tmp_path / name).read_bytes() for name in ("journal.db", "journal.db-wal")}
    with closing(j.recorder_in(tmp_path)) as recorder:
        recorder.add(j.finished(1))
        salvaged(recorder)
        assert {name: (tmp_path / ASIDE / name).read_bytes() for name in before} == before
        *old, new = j.stored(tmp_path)
        assert f"{len(old)} records were" in (tmp_path / ASIDE / "salvaged.txt").read_text()
        shutil.rmtree(tmp_path / ASIDE)
        wait_for(lambda: recorder.problem is None)
    ids = {record["id"] for record in old}
    assert new["number"] == 1 and len(old) >= least
    assert old == [item for item in items if item["id"] in ids]
    assert j.reported(tmp_path)["items"] == 1 + (ITEMS if sums_whole else len(old))


@pytest.mark.parametrize("damage", [j.cut_short, j.empty, j.garble_header, j.garble_page])
def test_damage_under_a_running_station_costs_no_later_record(tmp_path, damage):
    j.filled(tmp_path, ITEMS)
    with closing(j.recorder_in(tmp_path)) as recorder:
        recorder.add(j.finished(1))
        wait_for(lambda: j.numbers(tmp_path))
        with closing(Journal(tmp_path)) as journal:
            journal.query("PRAGMA wal_checkpoint(RESTART)")  # Or the log hides the damage.
        damage(tmp_path)
        salvaged(recorder)
        recorder.add(j.finished(2))
    assert j.numbers(tmp_path)[-1] == 2 and (tmp_path / ASIDE / "journal.db").exists()


def test_the_torn_last_write_of_a_power_cut_is_no_damage(tmp_path):
    items = j.filled(tmp_path, ITEMS, 100)
    log = tmp_path / "journal.db-wal"
    j.overwrite(log, log.stat().st_size - 100, bytes(range(100)))
    with closing(j.recorder_in(tmp_path)) as recorder:
        pass
    assert recorder.problem is None and j.stored(tmp_path) == items[:-5]


def test_a_command_that_meets_damage_says_so_and_the_station_mends_it(
    tmp_path, cropline, monkeypatch
):
    monkeypatch.setattr(writer, "CHECKED_RECORDS", 1)
    j.filled(tmp_path, ITEMS)
    j.garble_page(tmp_path)
    with closing(j.recorder_in(tmp_path)) as recorder:
        assert "sets it aside" in cropline("journal", tmp_path, "--json", status=2).stderr
        salvaged(recorder)
    done = cropline("journal", tmp_path, "--json")
    assert len(done.stdout.splitlines()) >= ITEMS - 10 and "may be missing" in done.stderr


@pytest.mark.parametrize("table", ["tallies", "stints"])
def test_a_report_is_never_made_from_blanked_sums(tmp_path, cropline, table):
    j.filled(tmp_path, 60)
    j.blank_rows(tmp_path, table)
    assert "it is damaged" in cropline("report", tmp_path, status=2).stderr
    with closing(j.recorder_in(tmp_path)) as recorder:
        salvaged(recorder)
    assert j.reported(tmp_path)["items"] == 60


def test_a_salvage_goes_on_after_each_restart_and_counts_nothing_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(salvage, "PAGES_A_STEP", 20)
    items = j.filled(tmp_path, ITEMS)
    j.garble_header(tmp_path)
    starts = 0
    while not (tmp_path / ASIDE / "salvaged.txt").exists():
        with closing(j.recorder_in(tmp_path)) as recorder:
            recorder.add(j.finished(starts := starts + 1))
    assert starts > 2 and j.stored(tmp_path)[:ITEMS] == items
    assert j.reported(tmp_path)["items"] == ITEMS + starts


@pytest.mark.parametrize("damage", [j.garble_header, j.cut_short, j.empty])
def test_a_second_damage_does_not_end_the_salvage_of_the_first(tmp_path, monkeypatch, damage):
    items = j.filled(tmp_path, ITEMS)
    j.garble_header(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(salvage, "PAGES_A_STEP", 1)
        j.recorder_in(tmp_path).close()
    assert len(j.stored(tmp_path)) < ITEMS
    damage(tmp_path)
    with closing(j.recorder_in(tmp_path)) as recorder:
        recorder.add(j.finished(1))
        salvaged(recorder)
    assert j.stored(tmp_path)[:-1] == items and j.reported(tmp_path)["items"] == ITEMS + 1


def test_a_move_that_a_kill_cut_short_is_finished(tmp_path):
    items = j.filled(tmp_path, ITEMS, 100)
    (tmp_path / ASIDE).mkdir()
    (tmp_path / "journal.db").rename(tmp_path / ASIDE / "journal.db")
    with pytest.raises(JournalDamaged):
        Journal(tmp_path)
    with closing(j.recorder_in(tmp_path)) as recorder:
        salvaged(recorder)
    assert j.stored(tmp_path) == items


def test_short_of_room_it_salvages_the_newest_and_what_the_server_lacks(tmp_path, monkeypatch):
    items = j.filled(tmp_path, ITEMS)
    with closing(Outbox(tmp_path)) as outbox:
        outbox.mark_sent(350)
        outbox.mark_stored(250)
    j.garble_record(tmp_path)
    monkeypatch.setattr(room, "KEPT_RECORDS", 50)
    j.pretend_free(monkeypatch, lambda: room.PICTURES_STOP_BYTES)
    with closing(j.recorder_in(tmp_path)) as recorder:
        salvaged(recorder)
    kept = j.stored(tmp_path)
    assert 149 <= len(kept) <= 150 and all(record in items[250:] for record in kept)
    with closing(Outbox(tmp_path)) as outbox:
        assert outbox.cursors() == (250, 350, ITEMS)
    assert j.reported(tmp_path)["items"] == ITEMS


def test_a_mark_does_not_outlive_a_journal_that_was_deleted(tmp_path):
    """The next file often gets the same inode. Here an empty one keeps it for certain."""
    (path := tmp_path / "journal.db").touch()
    damage_mark(path).touch()
    with closing(j.recorder_in(tmp_path)) as recorder:
        recorder.add(j.finished(1))
    assert j.numbers(tmp_path) == [1] and not (tmp_path / ASIDE).exists()
