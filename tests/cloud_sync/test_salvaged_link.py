"""The server's copy, after the journal was damaged under the uplink."""

import journals
from fleets import BenchStation, Server, stored_by
from waiting import wait_for


def test_the_server_gets_each_salvaged_record_once_and_every_later_one(
    tmp_path, mosquitto, enrol, started, weak, fruit
):
    folder, url = tmp_path / "station", mosquitto.start()
    mqtt = enrol("line-1", url)
    server = started(Server(tmp_path / "server", url))
    # Only the uplink reads as far back as the damage, and the server has some records by then.
    items = journals.filled(folder, 3000)
    journals.garble_page(folder)
    station = started(BenchStation(folder, weak, mqtt))
    wait_for(lambda: "damaged" in station.line.alarms.active.get("disk", ""))
    station.sort(next(fruit))
    wait_for(lambda: "salvaged.txt" in station.line.alarms.active["disk"])
    station.sort(next(fruit))
    server.until("stations", lambda found: found[0]["items"] >= len(items) - 10 + station.number)
    server.station("line-1", waiting=0)
    station.close()
    records = journals.stored(folder)
    assert len(items) - 10 <= len(records) - station.number < len(items)
    assert stored_by(server) == sorted(records, key=lambda record: record["id"])
