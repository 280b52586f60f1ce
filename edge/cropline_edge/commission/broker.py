"""What `doctor` checks about the broker."""

import time
from collections.abc import Iterator
from contextlib import closing

from cropline_cloud_sync.protocol import SERVER_TOPIC
from cropline_cloud_sync.protocol.connection import Connection
from cropline_edge.commission.board import Finding
from cropline_edge.config.schema import Config

CONNECT_WITHIN_S = 6.0


def broker_findings(config: Config) -> Iterator[Finding]:
    if not config.mqtt:
        yield Finding("skipped", "broker", "the config has no [mqtt]")
        return
    broker, give_up_at_s = config.mqtt.address(), time.monotonic() + CONNECT_WITHIN_S
    client_id = f"cropline-{config.station.name}-doctor"
    with closing(Connection(broker, client_id, [SERVER_TOPIC], None)) as connection:
        while not (connection.connected or connection.problem) and time.monotonic() < give_up_at_s:
            connection.events(0.05)
        problem = None if connection.connected else connection.problem or f"{broker} is silent"
    if problem:
        yield Finding("warning", "broker", f"{problem}. Records will wait in the journal.")
    else:
        yield Finding("ok", "broker", f"{broker} lets this station in")
