"""Topics and broker addresses."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from cropline_models.errors import InputError

FORMAT = 1
MAX_MESSAGE_BYTES = 100_000
PORT_BY_SCHEME = {"mqtt": 1883, "mqtts": 8883}
SERVER_TOPIC = "cropline-server/status"
SIMULATED_SUFFIX = "-sim"
FROM_STATION = (
    "status", "items", "backlog", "periods", "samples", "health", "profile", "preview", "fetch"
)  # fmt: skip
ROBOT_TOPIC = "odometry"
TO_STATION = ("acks", "commands", "models")

MqttVersion = Literal["3.1.1", "5"]


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    version: MqttVersion = "3.1.1"
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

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


def discovery_node(station: str) -> str:
    """The station's name in Home Assistant's topics, which allow fewer characters."""
    digest = hashlib.sha256(station.encode()).hexdigest()[:8]
    return f"cropline_{re.sub('[^A-Za-z0-9-]', '_', station)}_{digest}"
