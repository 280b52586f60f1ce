"""Orders from this machine, by the command line or a PLC. They need no broker and no server."""

import json
import logging
import socket
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from cropline_edge.fleet.channel import Listener
from cropline_edge.fleet.control_client import MAX_LINE_BYTES, SOCKET_NAME, Reply
from cropline_edge.fleet.grading import Grading
from cropline_edge.fleet.recipes import NoSuchRecipe, name_of_number
from cropline_edge.fleet.state import Order
from cropline_models.errors import InputError

TURN_S = 0.1
ORDER_WITHIN_S = 2.0
NO_ORDER = f"an order is one line with a JSON object, of at most {MAX_LINE_BYTES:,} bytes."

log = logging.getLogger(__name__)


def obey(grading: Grading, changes: dict[str, Any]) -> None:
    if changes:
        grading.change(**changes)


class ControlServer:
    """Only for the holder of the folder's station lock."""

    def __init__(
        self, data_dir: Path, recipes_dir: Path, grading: Grading, status: Callable[[], Reply]
    ) -> None:
        self._recipes_dir, self._grading, self._status = recipes_dir, grading, status
        self._listener = Listener(data_dir / SOCKET_NAME, socket.SOCK_STREAM)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="control", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        problem = self._listener.problem
        return problem and f"commands and the PLC can give no orders: {problem}"

    def answer(self, order: dict[str, Any]) -> Reply:
        try:
            if "recipe_number" in order:
                order["recipe"] = name_of_number(self._recipes_dir, order.pop("recipe_number"))
            changes = Order.changes_in(order)
            obey(self._grading, changes)
        except (InputError, OSError) as error:
            return {"refusal": str(error), "no_such_recipe": isinstance(error, NoSuchRecipe)}
        if changes:
            log.info("changed: %s", ", ".join(f"{key} = {to!r}" for key, to in changes.items()))
        return self._status()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(ORDER_WITHIN_S)

    def _serve(self) -> None:
        with closing(self._listener):
            while not self._closing.is_set():
                try:
                    if end := self._listener.accept(TURN_S):
                        self._converse(end)
                    self._grading.save_again()
                except Exception as error:  # Whatever it is, the next order must be heard.
                    log.warning("an order failed: %r", error)

    def _converse(self, end: socket.socket) -> None:
        end.settimeout(ORDER_WITHIN_S)
        with end, end.makefile("rb") as lines:
            try:
                order = json.loads(lines.readline(MAX_LINE_BYTES))
            except (ValueError, RecursionError, TimeoutError):
                order = None
            reply = self.answer(order) if isinstance(order, dict) else {"refusal": NO_ORDER}
            end.sendall(json.dumps(reply).encode() + b"\n")
