import json
import subprocess
from contextlib import closing

import pytest

from brokers import items_in, listening
from cropline_cloud_sync.device.uplink import Uplink
from cropline_cloud_sync.protocol import MAX_MESSAGE_BYTES, Broker, parse_broker
from cropline_edge.journal.store import Journal
from cropline_edge.station.uplink_process import run_uplink
from cropline_hardware.child import Child
from cropline_models.errors import InputError
from waiting import wait_for


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path)) as opened:
        opened.append(json.dumps({"id": n, "filler": "é" * 150}) for n in range(1000))
        yield opened


def drain(uplink):
    wait_for(lambda: not uplink.pump(0.1))


def test_a_backlog_goes_out_in_order_in_small_messages(journal, mosquitto):
    with listening(mosquitto.start(), "cropline/line/items") as messages:
        with closing(Uplink(parse_broker(mosquitto.url), "line", journal)) as uplink:
            drain(uplink)
        wait_for(lambda: len(items_in(messages)) >= 1000)
    assert [item["id"] for item in items_in(messages)] == list(range(1000))
    assert max(len(message.payload) for message in messages) <= MAX_MESSAGE_BYTES


def test_records_wait_for_a_broker_that_is_absent_or_restarts(journal, mosquitto):
    with closing(Uplink(parse_broker(mosquitto.url), "line", journal)) as uplink:
        assert "can't be reached" in wait_for(lambda: uplink.pump(0.1) and uplink.problem)
        assert journal.unsent_count() == 1000
        mosquitto.start()
        wait_for(lambda: uplink.pump(0.1) and journal.unsent_count() < 1000)
        mosquitto.stop()
        waiting = journal.unsent_count()
        wait_for(lambda: uplink.pump(0.1) and uplink.problem)
        assert journal.unsent_count() == waiting > 0
        mosquitto.start()
        drain(uplink)
        assert (journal.unsent_count(), uplink.problem) == (0, None)


def test_a_password_is_used_and_a_wrong_one_reported(journal, mosquitto, tmp_path):
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", tmp_path / "users", "line", "p@ss/word"], check=True
    )
    address = mosquitto.start(f"password_file {tmp_path / 'users'}").removeprefix("mqtt://")
    with closing(Uplink(parse_broker(f"mqtt://line:guess@{address}"), "line", journal)) as uplink:
        problem = wait_for(lambda: uplink.pump(0.1) and uplink.problem)
    assert "refuses" in problem and "guess" not in problem and journal.unsent_count() == 1000
    with closing(Uplink(parse_broker(f"mqtt://line:p@ss%2Fword@{address}"), "line", journal)) as up:
        drain(up)
    assert journal.unsent_count() == 0


@pytest.mark.parametrize("killed", [False, True])
def test_the_retained_status_goes_offline_however_the_uplink_ends(
    journal, mosquitto, tmp_path, killed
):
    with listening(mosquitto.start(), "cropline/line/status") as live:
        child = Child("uplink", run_uplink, parse_broker(mosquitto.url), "line", tmp_path, 1.0)
        wait_for(lambda: live)
        if killed:
            child.process.kill()
        child.stop()
        wait_for(lambda: len(live) == 2)
    with listening(mosquitto.url, "cropline/line/status") as retained:
        wait_for(lambda: retained)
    assert [json.loads(m.payload)["online"] for m in live + retained] == [True, False, False]


def test_broker_addresses():
    assert parse_broker("mqtts://broker.example") == Broker("broker.example", 8883, tls=True)
    for url in ("broker.example", "mqtt://", "mqtt://host:port", "mqtt://me:a/b@host", "tcp://a:1"):
        with pytest.raises(InputError):
            parse_broker(url)
