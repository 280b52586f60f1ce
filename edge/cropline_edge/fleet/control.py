"""Orders from this machine, by the command line or a PLC. They need no broker and no server."""

import json
import logging
import socketserver
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cropline_edge.fleet.channel import socket_address
from cropline_edge.fleet.control_client import MAX_LINE_BYTES, SOCKET_NAME, Reply
from cropline_edge.fleet.grading import Grading
from cropline_edge.fleet.recipes import NoSuchRecipe, name_of_number
from cropline_edge.fleet.state import Order
from cropline_models.errors import InputError

log = logging.getLogger(__name__)


def obey(grading: Grading, changes: dict[str, Any]) -> None:
    if changes == {"paused": True}:
        grading.retreat(**changes)
    elif changes:
        grading.change(**changes)


class ControlServer(socketserver.UnixStreamServer):
    """Only for the holder of the folder's station lock. Only the station's user can reach it."""

    def __init__(
        self, data_dir: Path, recipes_dir: Path, grading: Grading, status: Callable[[], Reply]
    ) -> None:
        self._path = data_dir / SOCKET_NAME
        self._recipes_dir, self._grading, self._status = recipes_dir, grading, status
        self._path.unlink(missing_ok=True)
        with socket_address(data_dir, SOCKET_NAME) as address:
            super().__init__(address, _Handler, bind_and_activate=False)
            self.server_bind()
        self._path.chmod(0o600)
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=[0.1], name="control", daemon=True).start()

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
        self.shutdown()
        self.server_close()
        self._path.unlink(missing_ok=True)


class _Handler(socketserver.StreamRequestHandler):
    server: ControlServer
    timeout = 2

    def handle(self) -> None:
        reply = self.server.answer(json.loads(self.rfile.readline(MAX_LINE_BYTES)))
        self.wfile.write(json.dumps(reply).encode() + b"\n")
