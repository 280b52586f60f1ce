"""What the cores of all rigs share. Only their inputs change them, so a run can be replayed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from cropline_edge.config.schema import Config
from cropline_edge.core.item import Finished, Item, Problem, Rule, View
from cropline_hardware.motion.messages import Command
from cropline_models.fusion import Prediction

Method = TypeVar("Method", bound=Callable[..., Any])
Tap = Callable[[Callable[..., Any], tuple[Any, ...]], Any]
"""Takes an input's method and arguments, calls it, and returns its result."""


def an_input(method: Method) -> Method:
    """Mark a method that changes a core. It takes no keywords, and calls no other input."""

    @wraps(method)
    def tapped(core: "Core", *arguments: Any) -> Any:
        return core.tap(method, arguments) if core.tap else method(core, *arguments)

    return cast(Method, tapped)


class Core(ABC):
    def __init__(self, config: Config, rules: dict[int, Rule]) -> None:
        self.config, self.rules = config, rules
        self.tap: Tap | None = None
        self._commands: list[Command] = []

    @an_input
    def set_rules(self, rules: dict[int, Rule]) -> None:
        """By lane. Items first seen from now on get the new rules and model."""
        self.rules = rules

    @an_input
    def on_unusable(self, view: View, problem: Problem) -> None:
        """The frame that was asked for as this view gave no picture."""
        view.problem = problem

    @an_input
    def on_measured(self, view: View, measured: object) -> None:
        view.measured, view.measuring = measured, False

    @an_input
    def on_classified(
        self, item: Item, view: View, prediction: Prediction | None, at_ns: int
    ) -> None:
        view.classified(prediction, at_ns)
        self._reconsider(item)

    @an_input
    def take_commands(self, now_ns: int) -> list[Command]:
        self._advance(now_ns)
        commands = self._commands.copy()
        self._commands.clear()
        return commands

    @an_input
    def abandon(self) -> list[Finished]:
        """Record every item that is left."""
        return self._abandon()

    def _reconsider(self, item: Item) -> None:
        """One more of its views is in."""
        return

    def _advance(self, now_ns: int) -> None:
        """Add the commands that time alone calls for."""
        return

    @abstractmethod
    def _abandon(self) -> list[Finished]: ...
