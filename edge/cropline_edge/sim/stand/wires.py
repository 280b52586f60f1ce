"""Connects the simulated stand to the motion logic's GPIO."""

from dataclasses import dataclass

from cropline_edge.sim.logged_gpio import MakeFake
from cropline_edge.sim.stand.mechanics import Build, Mechanics
from cropline_hardware.gpio import Edge, Gpio
from cropline_hardware.gpio.fake import FakeGpio, Transition
from cropline_hardware.units import Clock


@dataclass(frozen=True)
class StandWires:
    build: Build

    def connect(self, make_fake: MakeFake, clock: Clock, start_ns: int) -> Gpio:
        return StandGpio(make_fake(()), Mechanics(self.build), clock, start_ns)


class StandGpio:
    def __init__(self, fake: FakeGpio, mechanics: Mechanics, clock: Clock, start_ns: int) -> None:
        self.read, self.close = fake.read, fake.close
        self._fake, self._mechanics, self._clock, self._start_ns = fake, mechanics, clock, start_ns

    def write(self, pin: int, active: bool) -> None:
        self._fake.write(pin, active)
        self._mechanics.feed(Transition(self._clock() - self._start_ns, pin, active))

    def edges(self) -> list[Edge]:
        edges = self._mechanics.edges(self._clock() - self._start_ns)
        return [edge._replace(at_ns=edge.at_ns + self._start_ns) for edge in edges]
