"""How long work reports its progress."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]
"""Takes the name of a stage, the steps done in it, and its total."""


def quiet(stage: str, done: int, total: int) -> None:
    """The progress sink that shows nothing."""
