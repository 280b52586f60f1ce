"""Gives a station its account, the broker its rules for it, and the station the server's key."""

import hashlib
import os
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
from cropline_models.files import move_into_place

# What `mosquitto_passwd` uses. The passwords are random, so more would buy nothing.
PBKDF2_ROUNDS = 101


def enrol(home: Secrets, name: str, broker_url: str, mosquitto: Path | None) -> dict[str, str]:
    """Return the station's [mqtt] table. Enrolling a name again replaces its password."""
    if name.endswith(SIMULATED_SUFFIX):
        raise InputError(f"names that end in {SIMULATED_SUFFIX} are simulations. Choose another.")
    parse_broker(broker_url)
    parts = urlsplit(broker_url)
    # The URL may come from the server's settings, whose account is not the station's.
    account, address = "", parts.netloc.rpartition("@")[2]
    if mosquitto:
        served = any(
            line.startswith(f"{SERVER_ACCOUNT}:") for line in _lines(mosquitto / "passwords")
        )
        if served and not (home.folder / BROKER_PASSWORD_FILE).exists():
            raise InputError(
                f"{mosquitto} belongs to another server than {home.folder}. Check --data. "
                f"To change servers, delete the line of {SERVER_ACCOUNT} from its passwords."
            )
        password = new_password()
        account = f"{quote(name)}:{password}@"
        with home.lock("enrol"):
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
        _set_account(mosquitto, account, password, [f"write {topic(name, ROBOT_TOPIC)}"])
    return {"username": account, "password": password, "topic": topic(name, ROBOT_TOPIC)}


def robot_account(name: str) -> str:
    return f"{name}@robot"  # No station's name can hold an @.


def revoke(home: Secrets, name: str, mosquitto: Path) -> None:
    with home.lock("enrol"):
        if not any(line.startswith(f"{name}:") for line in _lines(mosquitto / "passwords")):
            raise InputError(f"{mosquitto / 'passwords'} has no account {name}. Check the name.")
        _set_account(mosquitto, name, None, [])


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
    return path.read_text("utf-8").splitlines() if path.exists() else []


def _replace(path: Path, lines: list[str]) -> None:
    """The broker must still be able to read it, so it keeps its group, or takes the folder's."""
    path = path.resolve()
    like = path.stat() if path.exists() else path.parent.stat()
    draft = path.with_name(f".{path.name}.new")
    draft.touch(0o600)
    draft.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    os.chown(draft, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
    draft.chmod(like.st_mode & 0o777 if path.exists() else 0o640)
    move_into_place(draft, path)
