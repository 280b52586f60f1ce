"""Gives an order to a running station. It imports little, so that commands start quickly."""

import json
import socket
from pathlib import Path
from typing import Any

from cropline_edge.fleet.channel import socket_address

SOCKET_NAME = "control.sock"
MAX_LINE_BYTES = 1_000_000
# A recipe's model must be loaded and tested first.
ANSWER_WITHIN_S = 60

Reply = dict[str, Any]
"""The station's status, or a `refusal`."""


def ask(data_dir: Path, order: dict[str, Any]) -> Reply | None:
    """Return None if no station listens."""
    with socket.socket(socket.AF_UNIX) as end:
        end.settimeout(ANSWER_WITHIN_S)
        try:
            with socket_address(data_dir, SOCKET_NAME) as address:
                end.connect(address)
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        except PermissionError as error:
            remedy = "only the station's user may give it orders. Use sudo -u with that user."
            raise PermissionError(error.errno, remedy, str(data_dir)) from None
        end.sendall(json.dumps(order).encode() + b"\n")
        with end.makefile("rb") as answers:
            line = answers.readline(MAX_LINE_BYTES)
    return dict(json.loads(line)) if line else {"refusal": "the station gave no answer. Try again."}
