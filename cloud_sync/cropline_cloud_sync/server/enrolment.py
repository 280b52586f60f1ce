"""Gives a station its account, the broker its rules for it, and the station the server's key."""

import hashlib
import secrets
from base64 import b64encode
from pathlib import Path
from urllib.parse import quote, urlsplit

from cropline_cloud_sync.protocol import (
    FROM_STATION,
    ROBOT_TOPIC,
    SERVER_TOPIC,
    SIMULATED_SUFFIX,
    TO_STATION,
    discovery_node,
    parse_broker,
    topic,
)
from cropline_cloud_sync.protocol.signing import public_text
from cropline_cloud_sync.server.home import (
    BROKER_PASSWORD_FILE,
    SERVER_ACCOUNT,
    Secrets,
    new_password,
)
from cropline_models.errors import InputError
from cropline_models.files import write_atomically
from cropline_models.reading import read_text

# What `mosquitto_passwd` uses. The passwords are random, so more would buy nothing.
PBKDF2_ROUNDS = 101
MAX_ACCOUNTS_BYTES = 100_000_000  # A station's rules take about 2 kB.


def enrol(home: Secrets, name: str, broker_url: str, mosquitto: Path | None) -> dict[str, str]:
    """Return the station's [mqtt] table."""
    if name.endswith(SIMULATED_SUFFIX):
        raise InputError(f"names that end in {SIMULATED_SUFFIX} are simulations. Choose another.")
    parse_broker(broker_url)
    parts = urlsplit(broker_url)
    # The URL may come from the server's settings, whose account is not the station's.
    account, address = "", parts.netloc.rpartition("@")[2]
    if mosquitto:
        served = _has_account(mosquitto, SERVER_ACCOUNT)
        if served and not (home.folder / BROKER_PASSWORD_FILE).exists():
            raise InputError(
                f"{mosquitto} belongs to another server than {home.folder}. Check --data. "
                f"To change servers, delete the line of {SERVER_ACCOUNT} from its passwords."
            )
        password = new_password()
        account = f"{quote(name)}:{password}@"
        with home.lock("enrol"):
            _require_new(mosquitto, name)
            _set_account(mosquitto, name, password, _station_rules(name))
            server_password = home.text(BROKER_PASSWORD_FILE, new_password)
            rules = [
                "readwrite cropline/#",
                f"write {SERVER_TOPIC}",
                f"deny {topic('+', ROBOT_TOPIC)}",
            ]
            _set_account(mosquitto, SERVER_ACCOUNT, server_password, rules)
    return {"broker": f"{parts.scheme}://{account}{address}", "server_key": public_text(home.key)}


def enrol_robot(home: Secrets, name: str, mosquitto: Path) -> dict[str, str]:
    """Make the one account that may tell a sprayer its speed. Return what the robot needs."""
    account, password = robot_account(name), new_password()
    with home.lock("enrol"):
        _require_new(mosquitto, account)
        _set_account(mosquitto, account, password, [f"write {topic(name, ROBOT_TOPIC)}"])
    return {"username": account, "password": password, "topic": topic(name, ROBOT_TOPIC)}


def robot_account(name: str) -> str:
    return f"{name}@robot"  # No station's name can hold an @.


def revoke(home: Secrets, name: str, mosquitto: Path) -> None:
    with home.lock("enrol"):
        if not _has_account(mosquitto, name):
            raise InputError(f"{mosquitto / 'passwords'} has no account {name}. Check the name.")
        _set_account(mosquitto, name, None, [])


def _has_account(mosquitto: Path, user: str) -> bool:
    return any(line.startswith(f"{user}:") for line in _lines(mosquitto / "passwords"))


def _require_new(mosquitto: Path, user: str) -> None:
    if _has_account(mosquitto, user):
        raise InputError(
            f"{user} is enrolled already, and a new password would lock it out. Choose another "
            "name, or run this with --revoke first."
        )


def _station_rules(name: str) -> list[str]:
    rules = [f"read {SERVER_TOPIC}", f"write homeassistant/+/{discovery_node(name)}/#"]
    for station in (name, name + SIMULATED_SUFFIX):
        rules += [f"write {topic(station, each)}" for each in FROM_STATION]
        rules += [f"read {topic(station, each)}" for each in (*TO_STATION, ROBOT_TOPIC)]
    return rules


def _set_account(folder: Path, user: str, password: str | None, rules: list[str]) -> None:
    """Other accounts, and rules that a person wrote, are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    accounts = [line for line in _lines(folder / "passwords") if not line.startswith(f"{user}:")]
    begin, end = f"# begin {user}, by cropline enrol", f"# end {user}"
    acl = _lines(folder / "acl")
    start = stop = len(acl)
    if begin in acl and end in acl:
        start, stop = acl.index(begin), acl.index(end) + 1
    block = [begin, f"user {user}", *(f"topic {rule}" for rule in rules), end]
    acl[start:stop] = block if password else []
    _replace(folder / "acl", acl)
    _replace(folder / "passwords", accounts + ([f"{user}:{_hashed(password)}"] if password else []))


def _hashed(password: str) -> str:
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, PBKDF2_ROUNDS)
    return f"$7${PBKDF2_ROUNDS}${b64encode(salt).decode()}${b64encode(digest).decode()}"


def _lines(path: Path) -> list[str]:
    return read_text(path, MAX_ACCOUNTS_BYTES).splitlines() if path.exists() else []


def _replace(path: Path, lines: list[str]) -> None:
    """The broker must still be able to read it, so it keeps its group, or takes the folder's."""
    content = "".join(f"{line}\n" for line in lines).encode()
    if path.exists():
        write_atomically(path, content, like=path.stat())
    else:
        write_atomically(path, content, 0o640, like=path.resolve().parent.stat())
