"""What the simulator needs of any plant. Its times run from its own start."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, Protocol

from cropline_edge.config.schema import CameraSection, Config
from cropline_edge.core.item import Record
from cropline_edge.sim.camera import SimulatedView
from cropline_edge.sim.faults import CameraFault, Fault
from cropline_edge.sim.logged_gpio import MakeFake
from cropline_edge.sim.produce import Fruit, Produce
from cropline_edge.sim.score import Score
from cropline_edge.station.feeds import Feeds
from cropline_hardware.gpio import Gpio
from cropline_hardware.gpio.fake import Transition
from cropline_hardware.units import Clock
from cropline_models.errors import InputError

FLOOR = "the floor"  # Where a spilled fruit lands. No outlet can have this name.

Follow = Callable[[list[Transition]], None]


class Wires(Protocol):
    """The plant's sensors. They travel to the motion process, so they use no numpy."""

    def connect(self, make_fake: MakeFake, clock: Clock, start_ns: int) -> Gpio: ...


class Plant(ABC):
    possible_faults: Collection[Fault]

    def __init__(
        self, config: Config, produce: Produce, seed: int, faults: Collection[Fault]
    ) -> None:
        for fault in set(faults) - set(self.possible_faults):
            raise InputError(f"a {config.rig} can't have the fault {fault}. Leave it out.")
        self.config, self.produce, self.seed, self.faults = config, produce, seed, faults
        self.fruit: list[Fruit] = []
        self.camera_faults: list[CameraFault] = []

    @abstractmethod
    def wires(self) -> Wires: ...

    @abstractmethod
    def view(self, camera: CameraSection) -> SimulatedView: ...

    def feeds(self, clock: Clock, start_ns: int) -> Feeds:
        return {}

    def closed_pins(self) -> list[int]:
        """The operator has closed the guard and turned the switch on."""
        return [each.pin for each in (self.config.guard, self.config.enable_switch) if each]

    @abstractmethod
    def follow(self, transitions: list[Transition]) -> None:
        """Take the station's newest output transitions. Nothing keeps them, as runs can be long."""

    @abstractmethod
    def finished(self, at_s: float) -> bool: ...

    @abstractmethod
    def score(self) -> "Tally": ...


class Tally(Protocol):
    def add(self, record: Record) -> None: ...

    def summary(self) -> dict[str, Any]: ...


class FruitPlant(Plant):
    """One in which each item ends up at an outlet."""

    def score(self) -> Score:
        return Score(self)

    @abstractmethod
    def fruit_of(self, record: Record) -> list[Fruit]:
        """Return the fruit that a record is about."""

    @abstractmethod
    def landings(self) -> list[str]:
        """Return where each fruit physically went, by its number."""

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """Return this rig's own part of the summary."""
