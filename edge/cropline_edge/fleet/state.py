"""What commands and rollouts have changed at a station. It outlasts restarts and power cuts."""

from pathlib import Path
from typing import Literal

from cropline_cloud_sync.protocol.messages import Body, Budget, Sha256, Share, Text
from cropline_models.files import write_atomically

FILE_NAME = "fleet.json"


class State(Body):
    format: Literal[1] = 1
    paused: bool = False
    lot: Text | None = None
    recipe: Text | None = None
    budget: Budget | None = None
    fixed_threshold: tuple[Sha256, Share] | None = None
    """A score, which means something only under that model."""
    successors: dict[Sha256, list[Sha256]] = {}  # noqa: RUF012
    """For a config's or recipe's model, those rolled out over it, oldest first."""


def read_state(data_dir: Path) -> State:
    path = data_dir / FILE_NAME
    return State.model_validate_json(path.read_bytes()) if path.exists() else State()


def write_state(data_dir: Path, state: State) -> None:
    write_atomically(data_dir / FILE_NAME, state.model_dump_json(indent=2).encode())
