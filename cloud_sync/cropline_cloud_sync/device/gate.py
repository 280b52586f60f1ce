"""Lets in only commands that the server signed just now, for this station, and each only once.

Freshness rests on nonces that the station makes and forgets by its monotonic clock, so the
calendar plays no part. A restart forgets them all.
"""

import secrets

from cropline_cloud_sync.protocol import topic
from cropline_cloud_sync.protocol.messages import Chunk, Command
from cropline_cloud_sync.protocol.signing import parse_public_key, unseal

NEW_NONCE_EVERY_S = 15.0
NONCE_LIFE_S = 45.0


class Stale(ValueError):
    """The command has expired, or was seen before."""


class Gate:
    def __init__(self, station: str, server_key: str | None) -> None:
        self._station = station
        self._key = parse_public_key(server_key) if server_key else None
        self._made_at_s: dict[str, float] = {}
        self._last_by_kind: dict[str, tuple[int, float]] = {}

    def nonce(self, now_s: float) -> str:
        live = {n: at_s for n, at_s in self._made_at_s.items() if now_s - at_s < NONCE_LIFE_S}
        if not live or now_s - max(live.values()) >= NEW_NONCE_EVERY_S:
            live[secrets.token_hex(16)] = now_s
        self._made_at_s = live
        return next(reversed(live))

    def command(self, payload: bytes, now_s: float) -> Command:
        """Return the command, or raise `ValueError`."""
        command = Command.model_validate_json(self._body("commands", payload))
        made_at_s = self._made_at_s.get(command.nonce)
        if made_at_s is None or now_s - made_at_s >= NONCE_LIFE_S:
            raise Stale
        # A delayed command must not undo a later one, so pause and resume share their order.
        kind = command.action.name.replace("resume", "pause")
        serial, at_s = self._last_by_kind.get(kind, (-1, now_s))
        # Once that command's nonce has died it needs no remembering, and a server whose clock
        # was set back is heard again.
        if command.serial <= serial and now_s - at_s < NONCE_LIFE_S:
            raise Stale
        self._last_by_kind[kind] = command.serial, now_s
        return command

    def chunk(self, payload: bytes) -> Chunk:
        return Chunk.model_validate_json(self._body("models", payload))

    def _body(self, name: str, payload: bytes) -> str:
        if self._key is None:
            raise ValueError("a station that is not enrolled obeys nobody")
        return unseal(self._key, topic(self._station, name), payload)
