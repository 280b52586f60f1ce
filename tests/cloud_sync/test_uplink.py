import json
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from brokers import certify, items_in, listening, publish
from cropline_cloud_sync.device.uplink import Uplink, UplinkSetup
from cropline_cloud_sync.protocol import MAX_MESSAGE_BYTES, SERVER_TOPIC, Broker, parse_broker
from cropline_cloud_sync.protocol.batches import Ack
from cropline_cloud_sync.protocol.signing import public_text, seal
from cropline_edge.journal.outbox import Outbox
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


@pytest.fixture
def outbox(journal, tmp_path, started):
    return started(Outbox(tmp_path))


def aim(url, **options):
    return UplinkSetup(replace(parse_broker(url), **options), "line")


def drain(uplink):
    wait_for(lambda: not uplink.pump(0.1))


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_a_backlog_goes_out_in_order_in_small_messages(journal, outbox, mosquitto, version):
    with listening(mosquitto.start(), "cropline/line/items") as messages:
        with closing(Uplink(aim(mosquitto.url, version=version), outbox)) as uplink:
            drain(uplink)
        wait_for(lambda: len(items_in(messages)) >= 1000)
    assert [item["id"] for item in items_in(messages)] == list(range(1000))
    assert (journal.unsent_count(), journal.unstored_count()) == (0, 1000)
    assert max(len(message.payload) for message in messages) <= MAX_MESSAGE_BYTES


def test_records_wait_for_a_broker_that_is_absent_or_restarts(journal, outbox, mosquitto):
    with closing(Uplink(aim(mosquitto.url), outbox)) as uplink:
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


def test_a_password_is_used_and_a_wrong_one_reported(journal, outbox, mosquitto, tmp_path):
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", tmp_path / "users", "line", "p@ss/word"], check=True
    )
    address = mosquitto.start(f"password_file {tmp_path / 'users'}").removeprefix("mqtt://")
    with closing(Uplink(aim(f"mqtt://line:guess@{address}"), outbox)) as uplink:
        problem = wait_for(lambda: uplink.pump(0.1) and uplink.problem)
    assert "refuses" in problem and "guess" not in problem and journal.unsent_count() == 1000
    with closing(Uplink(aim(f"mqtt://line:p@ss%2Fword@{address}"), outbox)) as up:
        drain(up)
    assert journal.unsent_count() == 0


@pytest.mark.parametrize("killed", [False, True])
def test_the_retained_status_goes_offline_however_the_uplink_ends(
    journal, mosquitto, tmp_path, killed
):
    with listening(mosquitto.start(), "cropline/line/status") as live:
        child = Child("uplink", run_uplink, aim(mosquitto.url), tmp_path, 1.0)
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


def test_only_an_unbroken_run_of_signed_acknowledgements_counts(
    journal, outbox, mosquitto, started
):
    key, url = Ed25519PrivateKey.generate(), mosquitto.start()
    uplink = started(Uplink(aim(url)._replace(server_key=public_text(key)), outbox))
    wait_for(lambda: uplink.pump(0.1) and not journal.unsent_count())

    def acknowledge(first, last, signer=key, journal_id=journal.id):
        body = Ack(journal_id, "items", first, last).body()
        publish(url, "cropline/line/acks", seal(signer, "cropline/line/acks", body))

    acknowledge(1, 1000, signer=Ed25519PrivateKey.generate())
    assert "another key" in wait_for(lambda: uplink.pump(0.1) and uplink.problem)
    acknowledge(1, 1000, journal_id="an earlier journal")
    acknowledge(1, 5000)
    acknowledge(201, 300)
    acknowledge(1, 100)
    wait_for(lambda: uplink.pump(0.1) and journal.unstored_count() < 1000)
    assert (journal.unstored_count(), uplink.problem) == (900, None)
    with listening(url, "cropline/line/#") as messages:
        publish(url, SERVER_TOPIC, '{"online": true}')
        repeats = wait_for(
            lambda: uplink.pump(0.1) and [m for m in messages if "backlog" in m.topic]
        )
    assert json.loads(repeats[0].payload)["first"] == 101 and items_in(messages) == []
    acknowledge(101, 200)
    wait_for(lambda: uplink.pump(0.1) and journal.unstored_count() == 700)


def test_a_record_too_large_to_send_does_not_block_the_rest(tmp_path, mosquitto, started):
    journal = started(Journal(tmp_path))
    journal.append(json.dumps({"id": n, "filler": "x" * (n == 1) * 200_000}) for n in range(3))
    with listening(mosquitto.start("allow_anonymous true", "max_packet_size 101000")) as messages:
        drain(started(Uplink(aim(mosquitto.url), started(Outbox(tmp_path)))))
        wait_for(lambda: len(items_in(messages)) == 3)
    assert [item and item["id"] for item in items_in(messages)] == [0, None, 2]


# paho leaves the socket of a failed handshake to the collector.
@pytest.mark.filterwarnings("ignore:unclosed <ssl.SSLSocket:ResourceWarning")
def test_tls_with_a_client_certificate(journal, outbox, mosquitto, tmp_path):
    for name, signer in ("ca", None), ("broker", "ca"), ("line", "ca"):
        certify(tmp_path, name, signer)
    files = {"cafile": "ca.pem", "certfile": "broker.pem", "keyfile": "broker.key"}
    settings = [f"{key} {tmp_path / name}" for key, name in files.items()]
    url = mosquitto.start(*settings, "require_certificate true", "use_identity_as_username true")
    url, trusting = url.replace("mqtt:", "mqtts:"), {"ca_file": tmp_path / "ca.pem"}
    certified = {"cert_file": tmp_path / "line.pem", "key_file": tmp_path / "line.key"}
    for partial in (trusting, certified):
        with closing(Uplink(aim(url, **partial), outbox)) as uplink:
            wait_for(lambda: uplink.pump(0.1) and uplink.problem)
        assert journal.unsent_count() == 1000
    with closing(Uplink(aim(url, **trusting, **certified), outbox)) as uplink:
        drain(uplink)
    assert journal.unsent_count() == 0
