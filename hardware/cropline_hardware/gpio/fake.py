"""GPIO that plays a script of input edges and remembers every output transition."""

import itertools
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from cropline_hardware.gpio import Edge, Wiring
from cropline_hardware.units import Clock


class Transition(NamedTuple):
    at_ns: int
    pin: int
    active: bool


class FakeGpio:
    def __init__(self, wiring: Wiring, clock: Clock, script: Iterable[Edge] = ()) -> None:
        self.transitions: list[Transition] = []
        self._clock = clock
        self._outputs = {pin.number: False for pin in wiring.outputs}
        inputs = wiring.inputs + wiring.counters + wiring.quadrature
        self._inputs = {pin.number: False for pin in inputs}
        self._script = iter(script)
        self._next = next(self._script, None)

    def play(self, edges: Iterable[Edge]) -> None:
        """Add edges to the end of the script."""
        self._script = itertools.chain(self._script, edges)
        self._next = self._next or next(self._script, None)

    def write(self, pin: int, active: bool) -> None:
        if self._outputs[pin] != active:
            self._outputs[pin] = active
            self._remember(Transition(self._clock(), pin, active))

    def read(self, pin: int) -> bool:
        return self._inputs[pin]

    def edges(self) -> list[Edge]:
        now_ns = self._clock()
        due = []
        while self._next and self._next.at_ns <= now_ns:
            self._inputs[self._next.pin] = self._next.active
            due.append(self._next)
            self._next = next(self._script, None)
        return due

    def close(self) -> None:
        for pin in self._outputs:
            self.write(pin, False)

    def _remember(self, transition: Transition) -> None:
        self.transitions.append(transition)


class LoggedGpio(FakeGpio):
    """A fake on the real clock. Its transitions go to a file, which outlives a killed process."""

    def __init__(self, log: Path, script: Callable[[], Iterable[Edge]], wiring: Wiring) -> None:
        super().__init__(wiring, time.monotonic_ns, script())
        self._log = log.open("ab", buffering=0)
        # As on a Pi, a killed process leaves its pins driven until they are claimed again.
        self._outputs |= {each.pin: each.active for each in read_transitions(log)}
        super().close()

    def close(self) -> None:
        super().close()
        self._log.close()

    def _remember(self, transition: Transition) -> None:
        self._log.write(b"%d %d %d\n" % transition)


def read_transitions(log: Path) -> list[Transition]:
    with log.open("rb") as file:
        return next_transitions(file)


def next_transitions(log: BinaryIO) -> list[Transition]:
    """A line that spans two pages can be seen half written, and is left for the next call."""
    *lines, unfinished = log.read().split(b"\n")
    log.seek(-len(unfinished), os.SEEK_CUR)
    rows = map(bytes.split, lines)
    return [Transition(int(at_ns), int(pin), active == b"1") for at_ns, pin, active in rows]
