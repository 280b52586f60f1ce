"""GPIO lines in logical terms: "active" already allows for the wiring's polarity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol


@dataclass(frozen=True)
class Pin:
    number: int
    active_low: bool = False


@dataclass(frozen=True)
class Wiring:
    outputs: tuple[Pin, ...] = ()
    inputs: tuple[Pin, ...] = ()
    counters: tuple[Pin, ...] = ()  # Inputs that report only their rising edges.
    quadrature: tuple[Pin, ...] = ()  # Inputs that report both edges, at a high rate.


class Edge(NamedTuple):
    at_ns: int
    pin: int
    active: bool
    seqno: int  # Edges on this pin so far, lost ones included.


class Gpio(Protocol):
    """Claimed lines. Outputs are inactive from the claim on, and again after `close`."""

    def write(self, pin: int, active: bool) -> None: ...

    def read(self, pin: int) -> bool: ...

    def edges(self) -> list[Edge]:
        """Return the edges since the last call, oldest first, without waiting."""

    def close(self) -> None: ...


OpenGpio = Callable[[Wiring], Gpio]
