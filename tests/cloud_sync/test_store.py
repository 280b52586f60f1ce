"""The server's tables, on SQLite, with no broker."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from alembic import command

from brokers import publish
from cropline_cloud_sync.protocol import parse_broker
from cropline_cloud_sync.protocol.jpeg import small_jpeg
from cropline_cloud_sync.protocol.messages import Sample
from cropline_cloud_sync.server import reports, worker
from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import alembic_config
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.intake.ingest import Ingest
from cropline_cloud_sync.server.intake.records import RecordStore, read_batch
from cropline_cloud_sync.server.intake.samples import forget_oldest, store_sample
from cropline_cloud_sync.server.learning import labels
from cropline_cloud_sync.server.learning.comparison import Kind, Scores, rates, weigh
from cropline_cloud_sync.server.settings import Settings
from cropline_cloud_sync.server.stations import Station, read_stations
from cropline_cloud_sync.server.trends import silence_alert, trend_alerts
from cropline_models.errors import InputError
from fleets import batch, records
from waiting import wait_for

NOW_S = 1_800_000_000


def store(home, items, station="line", now_s=NOW_S):
    return RecordStore(home.engine).store(
        read_batch(station, batch(items).encode(), now_s).arrivals
    )


def summaries(home):
    with home.engine.connect() as db:
        return reports.summaries(db, read_stations(db))


def test_the_migrations_give_the_tables(home):
    with home.engine.connect() as db:
        command.check(alembic_config(db))
        assert set(sa.inspect(db).get_table_names()) == {*t.metadata.tables, "alembic_version"}


def test_a_newer_database_is_refused(home):
    with home.engine.begin() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match="newer cropline"):
        Home(home.folder)


def test_repeats_count_once_and_stations_and_simulations_stay_apart(home):
    assert store(home, records(10) + records(10)) == 10
    assert store(home, records(15, verdict="reject")) == 5
    assert store(home, records(3, simulated=True)) == 3
    assert store(home, records(4, station="line"), "other") == 4
    found = [(s["name"], s["simulated"], s["items"], s["rejected"]) for s in summaries(home)]
    assert found == [("line", False, 15, 5), ("other", False, 4, 0), ("line", True, 3, 0)]


def test_an_odd_value_costs_only_itself(home):
    odd = {"id": "a", "time": "noon", "label": "\0", "score": float("nan"), "views": 3, "new": [1]}
    found = read_batch("line", batch([odd, None, 7, {"verdict": "pass"}]).encode(), NOW_S)
    assert (found.unreadable, RecordStore(home.engine).store(found.arrivals)) == (3, 1)
    with home.engine.connect() as db:
        assert reports.latest_items(db, 1, 5)[0]["record"] == odd | {"score": None}
    assert summaries(home)[0]["uninspected"] == 1


@pytest.mark.parametrize("days", [-365, 0, 365])
def test_a_wrong_clock_does_not_move_items_on_the_chart(days):
    sent = datetime.fromtimestamp(NOW_S, UTC) + timedelta(days)
    item = {"id": "a", "time": (sent - timedelta(hours=1)).isoformat()}
    payload = json.dumps({"sent": sent.isoformat(), "items": [item]}).encode()
    assert read_batch("line", payload, NOW_S).arrivals[0].time_s == NOW_S - 3600


def alerts(home, station, *, scab=0.05, colour=100, items=2000):
    """Set ten minutes like this against an earlier, usual hour."""
    random = Random(station)

    def lot(name, count, scab, colour):
        return [
            {"id": f"{name}{n}", "colour": [random.gauss(colour, 10)] * 3, "label": "scab"}
            | {"verdict": "reject" if random.random() < scab else "pass"}
            for n in range(count)
        ]

    store(home, lot("usual", 3000, 0.05, 100), station, NOW_S - 3600)
    store(home, lot("now", items, scab, colour), station, NOW_S - 60)
    with home.engine.connect() as db:
        (found,) = read_stations(db, t.stations.c.name == station)
        return trend_alerts(db, found.id, NOW_S)


def test_a_rising_disease_or_drifting_pictures_raise_an_alert_and_chance_does_not(home):
    assert "scab rose to" in alerts(home, "outbreak", scab=0.12)["rising:scab"]
    assert list(alerts(home, "dim lamp", colour=80)) == ["drift"]
    assert alerts(home, "too few", scab=0.5, colour=50, items=30) == {}
    assert not any(alerts(home, f"steady {n}", items=300) for n in range(10))


def test_weights_undo_the_bias_towards_doubtful_items():
    """The line is 95% easy, and the labels 80% doubtful. A model wins only on the doubtful."""
    easy, doubtful = Kind("pass", False), Kind("pass", True)
    kinds, bad = [easy] * 20 + [doubtful] * 80, [False] * 20 + [True] * 40 + [False] * 40
    weights = weigh(kinds, bad, {easy: 950, doubtful: 50})
    current, candidate = [False] * 100, [True] * 2 + bad[2:]
    both = {"current": rates(current, bad, weights), "candidate": rates(candidate, bad, weights)}
    assert both["current"].mistakes == pytest.approx(0.025, abs=0.001)
    assert both["candidate"].mistakes == pytest.approx(0.095, abs=0.001)
    assert not Scores(current_sha256="", trained_on=0, held_out=100, **both).better
    with pytest.raises(InputError, match="unlike much"):
        weigh(kinds[20:], bad[20:], {easy: 950, doubtful: 50})


def test_passing_everything_is_not_better_where_few_are_bad():
    bad, weights = [True] * 4 + [False] * 96, [0.01] * 100
    careful = rates([True] * 10 + [False] * 90, bad, weights)
    blind = rates([False] * 100, bad, weights)
    scores = Scores(current_sha256="", trained_on=0, held_out=100, current=careful, candidate=blind)
    assert blind.mistakes < careful.mistakes and not scores.better


def test_only_a_station_that_was_running_is_missed():
    def missed(online, line_ok):
        health = SimpleNamespace(line_ok=line_ok)
        return bool(silence_alert(Station(1, "line", False, 1, None, health, 0, online)))

    assert (missed(False, True), missed(False, False), missed(True, True)) == (True, False, False)


def test_the_oldest_unlabelled_samples_are_forgotten(tmp_path, started, fruit):
    home = started(Home(tmp_path, unlabelled_samples=2))
    common = {"simulated": False, "crop": "apples", "model": "0" * 64, "verdict": "pass"}
    common |= {"label": "good", "score": 0, "doubt": None, "random": True, "camera": "top"}
    common |= {"views": 1, "position": 0, "view_score": 0, "jpeg": small_jpeg(next(fruit))}
    for name in "abcdee":
        store_sample(home, "../line", Sample(id=name, **common))
    with home.engine.begin() as db:
        assert labels.set_label(db, 1, "  ../Bitter   pit ") == "../Bitter pit"
    forget_oldest(home, 1)
    with home.engine.connect() as db:
        assert [sample["id"] for sample in labels.read_samples(db, 9)] == [5, 4, 1]
    assert len(list(tmp_path.rglob("*.jpg"))) == 3


def test_stations_past_the_limit_are_counted_and_not_stored(home, mosquitto, started, monkeypatch):
    monkeypatch.setattr(worker, "MAX_STATIONS", 1)
    ingest = started(Ingest(home, parse_broker(mosquitto.start())))
    wait_for(lambda: ingest.turn() or ingest.listening.is_set())
    for n, name in enumerate(["first", "second", "first"]):
        publish(mosquitto.url, f"cropline/{name}/items", batch(records(1, str(n))))
    wait_for(lambda: ingest.turn() or ingest.stored == 2)
    assert ingest.dropped["too_many_stations"] == 1


def test_the_manual_names_every_setting():
    manual = (Path(__file__).parents[2] / "docs/cloud.md").read_text()
    assert [key for key in Settings.model_fields if f"`{key}`" not in manual] == []
