"""The registers as clients see them, and the commands that they write."""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Sequence
from pathlib import Path

from pymodbus.constants import ExcCodes

from cropline_edge.fleet.control_client import ask
from cropline_edge.station.modbus.registers import MAP_VERSION, At, Result, Words, order_in
from cropline_models.files import write_atomically

FILE_NAME, FILE_FORMAT = "modbus.json", 1
# As long as the motion process waits before it drops its own line OK.
STALE_AFTER_S = 1.0

log = logging.getLogger(__name__)


class Bank:
    """Nothing here awaits while it reads or writes, so each request sees one moment."""

    def __init__(self, data_dir: Path) -> None:
        self._data_dir = data_dir
        self._status, self._fresh_until_s = [0] * At.COMMAND, 0.0
        self._command: Words = dict.fromkeys(range(At.COMMAND, At.REQUEST + 1), 0)
        self._answer = self._stored_answer()
        # A PLC that writes its block on every scan must not repeat a command after a restart.
        self._command[At.REQUEST] = self._answer[0]
        self._working: asyncio.Task[None] | None = None

    def update(self, status: list[int]) -> None:
        self._status, self._fresh_until_s = status, time.monotonic() + STALE_AFTER_S

    async def read(self, _unit: int, _code: int, at: int, count: int = 1) -> list[int] | ExcCodes:
        words = [*self._status, *self._command.values()]
        words[At.MAP_VERSION] = MAP_VERSION
        words[At.ANSWERED], words[At.RESULT] = self._answer
        if time.monotonic() > self._fresh_until_s:
            words[At.LINE_OK] = words[At.STATE] = 0
        return words[at : at + count] if at + count <= len(words) else ExcCodes.ILLEGAL_ADDRESS

    async def write(
        self, _unit: int, _code: int, at: int, values: Sequence[int]
    ) -> ExcCodes | None:
        written = dict(enumerate(values, at))
        if not written.keys() <= self._command.keys():
            return ExcCodes.ILLEGAL_ADDRESS
        command = self._command | written
        if command[At.REQUEST] != self._command[At.REQUEST]:
            if self._working and not self._working.done():
                return ExcCodes.DEVICE_BUSY
            self._working = asyncio.create_task(self._answer_to(command))
        self._command = command
        return None

    async def _answer_to(self, command: Words) -> None:
        self._answer = await asyncio.to_thread(self._carry_out, command)

    def _carry_out(self, command: Words) -> tuple[int, int]:
        request = command[At.REQUEST]
        result = self._result_of(command) if request else Result.NONE
        stored = {"format": FILE_FORMAT, "request": request, "result": result}
        with contextlib.suppress(OSError):  # The station has its own alarm for the disk.
            write_atomically(self._data_dir / FILE_NAME, json.dumps(stored).encode())
        return request, result

    def _result_of(self, command: Words) -> Result:
        if isinstance(order := order_in(command), Result):
            return order
        try:
            reply = ask(self._data_dir, order)
        except OSError:
            reply = None
        if reply is None:
            return Result.NO_ANSWER
        if "refusal" not in reply:
            return Result.DONE
        log.warning("refused the PLC's command: %s", reply["refusal"])
        return Result.NO_SUCH_RECIPE if reply.get("no_such_recipe") else Result.REFUSED

    def _stored_answer(self) -> tuple[int, int]:
        try:
            stored = json.loads((self._data_dir / FILE_NAME).read_bytes())
            return int(stored["request"]) % 2**16, Result(stored["result"])
        except (OSError, ValueError, KeyError, TypeError, OverflowError):
            return 0, Result.NONE
