"""A disk that fills, stalls or refuses. `test_mounted_disk.py` has the same on real mounts."""

import logging
import os
import resource
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import journals as j
from cropline_edge.core.item import Labels
from cropline_edge.journal import room, rounds, writer
from cropline_edge.journal.outbox import Outbox
from cropline_edge.journal.periods import Spell
from cropline_edge.journal.store import Journal
from cropline_edge.station.queued_log import queued_log
from cropline_hardware.units import SECOND
from waiting import wait_for


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(rounds, "ROUND_EVERY_S", 0.01)


@contextmanager
def no_writes(_folder):
    """The kernel fails every write to a file, in this process."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def locked(folder):
    with closing(sqlite3.connect(folder / "journal.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


@pytest.mark.parametrize("fault", [no_writes, locked])
@pytest.mark.parametrize("at_start", [False, True])
def test_23_records_wait_under_an_alarm_until_the_disk_is_back(tmp_path, fault, at_start):
    j.filled(tmp_path, 10)
    recorder = None if at_start else j.recorder_in(tmp_path)
    with fault(tmp_path):
        recorder = recorder or j.recorder_in(tmp_path)
        for number in range(5):
            recorder.add(j.rejected(number))
        wait_for(lambda: "can't write records" in (recorder.problem or ""))
    wait_for(lambda: recorder.problem is None)
    recorder.close()
    assert j.numbers(tmp_path) == [0, 1, 2, 3, 4] and not list(tmp_path.glob("damaged*"))
    assert [path.stat().st_size > 0 for path in tmp_path.glob("pictures/*")] == [True] * 5


def test_23_a_write_that_hangs_raises_an_alarm_and_what_overflows_is_reported(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(writer, "MAX_WAITING_RECORDS", 20)
    monkeypatch.setattr(writer, "STALLED_AFTER_S", 0.2)
    monkeypatch.setattr(writer, "LOCK_WAIT_S", 60)
    recorder, spell = j.recorder_in(tmp_path), Spell("running", None, Labels())
    recorder.periods.note(spell, 0)
    with locked(tmp_path):
        recorder.add(j.finished(0))
        wait_for(lambda: "stalled" in (recorder.problem or ""))
        for number in range(1, 27):
            recorder.add(j.finished(number))
        assert "being lost" in recorder.problem
    recorder.periods.note(spell, SECOND)
    recorder.close()
    report = j.reported(tmp_path)
    assert j.numbers(tmp_path) == list(range(20)) and recorder.counts["records_lost"] == 7
    assert report["records_lost"] == 7 and "7 items got no record" in report["notes"][0]
    assert report["down_s"] == 0


def test_23_a_picture_that_hangs_delays_no_record(tmp_path):
    (tmp_path / "pictures").mkdir()
    with closing(j.recorder_in(tmp_path)) as recorder:
        name = recorder.add(j.finished(0))["id"].removesuffix("0") + "1-top-1.jpg"
        os.mkfifo(pipe := tmp_path / "pictures" / name)  # Writing it waits for a reader.
        for number in range(1, 131):
            recorder.add(j.rejected(number))
        wait_for(lambda: len(j.numbers(tmp_path)) == 131)
        assert recorder.counts["pictures_lost"] == 2
        assert pipe.read_bytes()


def test_23_a_log_that_hangs_holds_nothing_up(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as taken, os.fdopen(writing, "w") as pipe:
        monkeypatch.setattr(logging.getLogger(), "handlers", [logging.StreamHandler(pipe)])
        with queued_log():
            for _ in range(20):  # Far more than the pipe holds.
                logging.warning("x" * 20_000)
            assert [len(taken.readline()) for _ in range(20)] == [20_001] * 20


def test_records_that_the_disk_never_takes_are_counted_at_the_stop(tmp_path):
    recorder = j.recorder_in(tmp_path)
    with no_writes(tmp_path):
        recorder.add(j.finished(1))
        recorder.close()
    assert recorder.counts["records_lost"] == 1 and j.stored(tmp_path) == []


def test_a_journal_is_read_and_sent_from_a_disk_that_takes_no_writes(tmp_path):
    items = j.filled(tmp_path, 10)
    with no_writes(tmp_path):
        assert j.stored(tmp_path) == items and j.reported(tmp_path)["items"] == 10
        outbox = Outbox(tmp_path)
        outbox.mark_sent(len(outbox.after(0, 6)))
        outbox.save()
        assert outbox.cursors() == (0, 6, 10)
    with closing(outbox), closing(Journal(tmp_path)) as journal:
        wait_for(lambda: outbox.save() or journal.unsent_count() == 4)


def test_delivered_samples_that_cannot_be_deleted_hide_no_others(tmp_path):
    with closing(Journal(tmp_path)) as journal, journal.file.writing() as db:
        db.executemany("INSERT INTO samples VALUES (NULL, ?)", [("{}",)] * 5)
    delivered = []
    with no_writes(tmp_path), closing(Outbox(tmp_path)) as outbox:
        while samples := outbox.samples(2):
            delivered.append(samples[-1][0])
            outbox.remove_sample(delivered[-1])
            outbox.save()
    assert sorted(delivered) == [1, 2, 3, 4, 5]


def test_23_copies_go_first_then_pictures_and_last_the_oldest_records(tmp_path, monkeypatch):
    free = [room.COPIES_GO_BYTES]
    j.pretend_free(monkeypatch, lambda: free[0])
    monkeypatch.setattr(room, "KEPT_RECORDS", 100)
    items = j.filled(tmp_path, 400)
    with closing(Outbox(tmp_path)) as outbox:
        outbox.mark_stored(150)

    def left(free_bytes, number, alarm):
        free[0] = free_bytes
        recorder.add(j.rejected(number))
        wait_for(lambda: number in j.numbers(tmp_path) and alarm in str(recorder.problem))
        return lambda: (len(j.stored(tmp_path)), len(list(tmp_path.glob("pictures/*"))))

    with closing(j.recorder_in(tmp_path)) as recorder:
        for number, (free_bytes, alarm, records, pictures) in enumerate(
            [
                (room.COPIES_GO_BYTES, "None", 401, 1),
                (room.COPIES_GO_BYTES - 1, "under 1 GB", 252, 2),
                (room.PICTURES_STOP_BYTES - 1, "pictures are not saved", 253, 2),
                (room.PICTURES_GO_BYTES - 1, "pictures are not saved", 254, 0),
                (room.RECORDS_GO_BYTES - 1, "oldest records are being deleted", 100, 0),
                (room.COPIES_GO_BYTES, "None", 101, 1),
            ]
        ):
            now = left(free_bytes, number, alarm)
            wait_for(lambda: now() == (records, pictures))  # noqa: B023
    assert j.stored(tmp_path)[0] == items[305] and j.reported(tmp_path)["items"] == 406
    with closing(Journal(tmp_path)) as journal, closing(Outbox(tmp_path)) as outbox:
        assert "305 records were deleted for lack of room, 155 of" in journal.caveats()[0]
        assert outbox.cursors() == (305, 305, 406)


def test_only_the_stations_own_pictures_give_way(tmp_path, monkeypatch):
    with closing(j.recorder_in(tmp_path)) as recorder:
        recorder.add(j.rejected(1))
    (photograph := tmp_path / "pictures/IMG_0001.jpg").write_bytes(b"mine")
    j.pretend_free(monkeypatch, lambda: room.PICTURES_GO_BYTES - 1)
    j.recorder_in(tmp_path).close()
    assert list(tmp_path.glob("pictures/*")) == [photograph]


def test_a_file_system_that_states_no_size_is_not_full():
    assert room.pictures_fit(Path("/proc"))
