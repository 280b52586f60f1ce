"""Records on their way to the server, and its answer. The uplink stays small without pydantic."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from cropline_cloud_sync.protocol import FORMAT, MAX_MESSAGE_BYTES

_HEAD_ROOM_BYTES = 1000


class Ack(NamedTuple):
    """The server has stored these rows of a journal's table: `items`, `periods` or `samples`."""

    journal: str
    table: str
    first: int
    last: int

    def body(self) -> str:
        return json.dumps(self._asdict())


def parse_ack(body: str) -> Ack:
    match json.loads(body):
        case {"journal": str(journal), "table": str(table), "first": int(a), "last": int(b)}:
            if all(0 <= seq < 2**63 for seq in (a, b)):  # What a journal can hold.
                return Ack(journal, table, a, b)
    raise ValueError("not an acknowledgement")


def items_message(
    station: str, journal: str, rows: Sequence[tuple[int, str]], table: str = "items"
) -> tuple[bytes, int]:
    """Pack as many of the rows as fit in a message, and give the last one's sequence number."""
    room_bytes = MAX_MESSAGE_BYTES - _HEAD_ROOM_BYTES
    packed: list[bytes] = []
    last_seq = rows[0][0]
    for seq, record in rows:
        encoded = record.encode()
        if packed and len(encoded) >= room_bytes:
            break
        last_seq = seq
        if len(encoded) >= room_bytes:  # It must not block those behind it. The server counts it.
            encoded = b"null"
        room_bytes -= len(encoded) + 1
        packed.append(encoded)
    head = {"format": FORMAT, "station": station, "journal": journal}
    head |= {"first": rows[0][0], "last": last_seq, "sent": datetime.now(UTC).isoformat()}
    return f'{json.dumps(head)[:-1]},"{table}":['.encode() + b",".join(packed) + b"]}", last_seq


def numbered(message: str, journal: str, seq: int) -> bytes:
    """Add its place in the journal to a JSON object."""
    return f'{{"journal":{json.dumps(journal)},"seq":{seq},{message[1:]}'.encode()
