"""A helper process that the station sorts without, and starts again when it dies."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from cropline_hardware.child import Child
from cropline_hardware.units import SECOND

RESTART_AFTER_NS = 5 * SECOND


class KeptChild:
    def __init__(self, name: str, target: Callable[..., None], *arguments: object) -> None:
        self._start = partial(Child, name, target, *arguments)
        self.child = self._start()
        self._restart_at_ns: int | None = None

    @property
    def alive(self) -> bool:
        return self.child.process.poll() is None

    def keep_alive(self, now_ns: int) -> bool:
        """Return whether it was found alive."""
        if self.alive:
            return True
        self._restart_at_ns = self._restart_at_ns or now_ns + RESTART_AFTER_NS
        if now_ns >= self._restart_at_ns:
            self.restart()
        return False

    def restart(self) -> None:
        self._restart_at_ns = None
        with suppress(OSError):  # A failing disk may not give the program. It is tried again.
            dead, self.child = self.child, self._start()
            dead.stop()
