import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cropline_cloud_sync.device.gate import NONCE_LIFE_S, Gate, Stale
from cropline_cloud_sync.protocol.signing import Forged, public_text, seal

KEY = Ed25519PrivateKey.generate()


def signed(nonce, serial=1, name="pause", key=KEY, station="line"):
    body = json.dumps({"nonce": nonce, "serial": serial, "action": {"name": name}})
    return seal(key, f"cropline/{station}/commands", body)


@pytest.fixture
def gate():
    return Gate("line", public_text(KEY))


def test_a_command_works_once_however_late_it_is_replayed(gate):
    command = signed(gate.nonce(0))
    assert gate.command(command, 1).action.name == "pause"
    for now_s in range(1, 200):
        gate.nonce(now_s)
        with pytest.raises(Stale):
            gate.command(command, now_s)


def test_an_unused_command_expires_and_a_restart_voids_it(gate):
    command = signed(gate.nonce(0))
    for other, now_s in (gate, NONCE_LIFE_S), (Gate("line", public_text(KEY)), 1):
        with pytest.raises(Stale):
            other.command(command, now_s)


def test_a_delayed_resume_cannot_undo_a_later_pause(gate):
    nonce = gate.nonce(0)
    gate.command(signed(nonce, 2, "pause"), 1)
    with pytest.raises(Stale):
        gate.command(signed(nonce, 1, "resume"), 2)


def test_a_server_whose_clock_went_back_is_heard_again(gate):
    gate.command(signed(gate.nonce(0), 1000), 0)
    assert gate.command(signed(gate.nonce(60), 5), 60).serial == 5


def test_another_key_another_station_or_a_changed_body_is_forged(gate):
    nonce = gate.nonce(0)
    for payload in (
        signed(nonce, key=Ed25519PrivateKey.generate()),
        signed(nonce, station="other"),
        signed(nonce, name="pause").replace(b"pause", b"resume"),
    ):
        with pytest.raises(Forged):
            gate.command(payload, 1)


@pytest.mark.parametrize("payload", [b"", b"\xff", b"[]", b"{}", b"[" * 9999, b'{"body": 1}'])
def test_rubbish_is_a_value_error(gate, payload):
    with pytest.raises(ValueError):
        gate.command(payload, 0)


def test_no_command_names_a_valve_and_a_station_without_a_key_obeys_none(gate):
    with pytest.raises(ValueError, match="open-valve"):
        gate.command(signed(gate.nonce(0), name="open-valve"), 1)
    keyless = Gate("line", None)
    with pytest.raises(ValueError, match="not enrolled"):
        keyless.command(signed(keyless.nonce(0)), 1)
