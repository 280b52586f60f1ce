"""Topics, message bodies and broker addresses."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from cropline_models.errors import InputError

FORMAT = 1
MAX_MESSAGE_BYTES = 100_000
PORT_BY_SCHEME = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def parse_broker(url: str) -> Broker:
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError
        return Broker(
            parts.hostname.encode("idna").decode(),
            parts.port or PORT_BY_SCHEME[parts.scheme],
            {"mqtt": False, "mqtts": True}[parts.scheme],
            parts.username and unquote(parts.username),
            parts.password and unquote(parts.password),
        )
    except (KeyError, ValueError):
        raise InputError(
            "write the broker as mqtt://[USER:PASSWORD@]HOST[:PORT], or mqtts:// for TLS. "
            "In a password, write / ? # and % as %2F %3F %23 and %25."
        ) from None


def topic(station: str, name: str) -> str:
    return f"cropline/{station}/{name}"


def status_message(station: str, online: bool) -> bytes:
    return json.dumps({"format": FORMAT, "station": station, "online": online}).encode()


def items_message(station: str, records_json: Iterable[str]) -> tuple[bytes, int]:
    """Pack as many of the records as fit in a message, and say how many that was."""
    head = f'{{"format":{FORMAT},"station":{json.dumps(station)},"items":['.encode()
    size = len(head) + 2
    packed: list[bytes] = []
    for record in records_json:
        encoded = record.encode()
        size += len(encoded) + 1
        if packed and size > MAX_MESSAGE_BYTES:
            break
        packed.append(encoded)
    return head + b",".join(packed) + b"]}", len(packed)
