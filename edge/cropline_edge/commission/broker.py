"""What `doctor` checks about the broker."""

import socket
from collections.abc import Iterator

from cropline_cloud_sync.protocol import parse_broker
from cropline_edge.commission.board import Finding
from cropline_edge.config.schema import Config

CONNECT_WITHIN_S = 3.0


def broker_findings(config: Config) -> Iterator[Finding]:
    if not config.mqtt:
        yield Finding("skipped", "broker", "the config has no [mqtt]")
        return
    broker = parse_broker(config.mqtt.broker)
    try:
        socket.create_connection((broker.host, broker.port), CONNECT_WITHIN_S).close()
    except OSError as error:
        yield Finding(
            "warning", "broker", f"{broker} can't be reached ({error}). Records will wait."
        )
    else:
        yield Finding("ok", "broker", f"{broker} answers")
