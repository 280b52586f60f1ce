"""A station, mosquitto and the server, with outages, replays and the broker's rules."""

import json
import os
import signal
import socket
from contextlib import closing

from jinja2 import StrictUndefined, Template

import rigs
from brokers import listening, publish
from cropline_cloud_sync.device.uplink import Uplink, UplinkSetup
from cropline_cloud_sync.protocol import SERVER_TOPIC
from cropline_edge.journal.outbox import Outbox
from cropline_edge.journal.store import Journal
from fleets import BenchStation, Server, Service, batch, records
from waiting import wait_for


def test_records_arrive_once_through_outages_and_commands_work_again(
    tmp_path, mosquitto, enrol, started, weak
):
    mqtt, folder = enrol("line-1", mosquitto.url), tmp_path / ("long-name-" * 12)
    config = rigs.write_config(tmp_path, {"mqtt": mqtt, "station.data_dir": str(folder)})
    systemd = started(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(f"\0cropline-test-{mosquitto.port}")
    systemd.settimeout(60)
    env = os.environ | {"NOTIFY_SOCKET": f"@cropline-test-{mosquitto.port}"}
    server = started(Server(tmp_path / "server", mosquitto.start_closed()))
    uplink = started(Service("uplink", config, env=env))
    assert b"READY=1" in systemd.recv(100)
    station = started(BenchStation(folder, weak, mqtt, own_uplink=False))
    server.station("line-1", state="running")
    assert server.command("line-1", name="pause")["state"] == "done"
    wait_for(lambda: station.line.paused)

    server.kill()
    with station.journal() as journal:
        journal.append(map(json.dumps, records(5000)))
        wait_for(lambda: journal.unsent_count() == 0)
        mosquitto.stop()
        assert "wait in the journal" in wait_for(lambda: station.line.alarms.active.get("uplink"))
        journal.append(map(json.dumps, records(500, "later")))
        assert journal.unstored_count() == 5500
        mosquitto.start_closed()
        server.start()
        wait_for(lambda: journal.unstored_count() == 0, 60)
    assert server.station("line-1", state="paused", waiting=0, alarms=[])["items"] == 5500
    assert server.command("line-1", name="resume")["state"] == "done"
    wait_for(lambda: not station.line.paused)
    assert (uplink.stop(), server.stop()) == (0, 0)


def test_commands_act_once_and_replays_and_rubbish_are_ignored(
    tmp_path, mosquitto, enrol, started, weak, fruit
):
    url = mosquitto.start()
    mqtt, folder = enrol("line-1", url), tmp_path / "station"
    server = started(Server(tmp_path / "server", url))
    with listening(url, "#") as messages:
        station = started(BenchStation(folder, weak, mqtt))
        server.station("line-1", state="running")
        server.command("line-1", name="pause")
        pause = wait_for(lambda: [m for m in messages if m.topic.endswith("/commands")])[0]
    server.command("line-1", name="resume")
    server.command("line-1", name="lot", lot="Orchard 7 / <b>")
    server.command("line-1", name="shift", shift="night")
    server.command("line-1", name="threshold", score=0.25)
    assert "no recipe" in server.command("line-1", name="recipe", recipe="../x")["refusal"]
    server.post("stations/line-1/commands", {"name": "install"}, 422)
    wait_for(lambda: station.rule.threshold == 0.25)
    station.sort(next(fruit))
    assert server.until("lots", bool)[0]["name"] == "Orchard 7 / <b>"
    server.until(
        "shifts", lambda shifts: [(s["name"], s["items"]) for s in shifts] == [("night", 1)]
    )

    def counted(key, count):
        server.until("stations/line-1", lambda s: s["health"]["counts"].get(key, 0) >= count)

    publish(url, pause.topic, pause.payload, retain=True)
    for name in ("commands", "acks", "models"):
        publish(url, f"cropline/line-1/{name}", b"\xff{")
        publish(url, f"cropline/line-1/{name}", b" " * 200_000)
    for key, count in {"stale": 1, "malformed": 3, "oversized": 3}.items():
        counted(f"dropped_{key}", count)
    assert not station.line.paused

    station.close()
    station = started(BenchStation(folder, weak, mqtt))
    counted("dropped_retained", 1)
    assert (station.line.paused, station.rule.threshold) == (False, 0.25)
    assert server.command("line-1", name="pause")["state"] == "done"

    health = json.loads(next(m for m in messages if m.topic.endswith("/health")).payload)
    discovered = [json.loads(m.payload) for m in messages if m.topic.startswith("homeassistant/")]
    assert len({entity["unique_id"] for entity in discovered}) == 7
    for entity in discovered:
        assert entity["state_topic"] == "cropline/line-1/health"
        shown = Template(entity["value_template"], undefined=StrictUndefined).render(
            value_json=health
        )
        assert shown in ("ON", "OFF", "None") or float(shown) >= 0


def test_a_station_reaches_only_its_own_topics(tmp_path, mosquitto, enrol, cropline, started):
    (tmp_path / "acl").write_text("user viewer\ntopic read cropline/+/items\n")
    one, two = enrol("one", mosquitto.url)["broker"], enrol("zwö", mosquitto.url)["broker"]
    again = "enrol", "one", "--data", tmp_path / "server", "--mosquitto", tmp_path
    assert "enrolled already" in cropline(*again, status=2).stderr
    cropline(*again, "--revoke")
    stale, one = one, enrol("one", mosquitto.url)["broker"]
    assert (tmp_path / "acl").read_text().startswith("user viewer\ntopic read cropline/+/items\n")
    mosquitto.start_closed()
    password = (tmp_path / "server/broker-password").read_text()
    as_server = mosquitto.url.replace("//", f"//cropline%40server:{password}@")
    with listening(as_server) as heard, listening(two, "#") as overheard:
        for topic in ("zwö/items", "zwö/commands", "one/acks", "one/commands", "one/items"):
            publish(one, f"cropline/{topic}", batch([]))
        publish(one, SERVER_TOPIC, "{}")
        publish(as_server, "cropline/zwö/acks", "{}")
        wait_for(lambda: overheard and len(heard) >= 2)
    assert [m.topic for m in heard] == ["cropline/one/items", "cropline/zwö/acks"]
    assert [m.topic for m in overheard] == ["cropline/zwö/acks"]

    journal = started(Journal(tmp_path))
    journal.append(map(json.dumps, records(1)))

    def problem(url, name):
        broker = rigs.config({"mqtt": {"broker": url, "version": "5"}}).mqtt.address()
        with closing(Uplink(UplinkSetup(broker, name), started(Outbox(tmp_path)))) as uplink:
            return wait_for(lambda: uplink.pump(0.1) and uplink.problem)

    assert "refuses this account" in problem(stale, "one")
    assert "refuses" in problem(one, "zwö")
    cropline(*again, "--revoke")
    mosquitto.stop()
    mosquitto.start_closed()
    assert "refuses this account" in problem(one, "one")
    assert journal.unsent_count() == 1


def test_a_server_started_before_the_first_enrolment_finds_its_account(
    tmp_path, mosquitto, enrol, started, cropline, weak_path
):
    for name in ("passwords", "acl"):
        (tmp_path / name).touch()
    server = started(Server(tmp_path / "server", mosquitto.start_closed()))
    config = rigs.write_config(tmp_path, {"mqtt": enrol("line-1", mosquitto.url)})
    mosquitto.process.send_signal(signal.SIGHUP)
    cropline("simulate", config, "--items", 20, "--model", weak_path, "--broker", mosquitto.url)
    assert [(s["name"], s["items"]) for s in server.get("stations")] == [("line-1-sim", 20)]
