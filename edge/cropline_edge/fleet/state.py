"""What orders and rollouts have changed at a station. It outlasts restarts and power cuts."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError

from cropline_cloud_sync.protocol.messages import Body, Budget, Sha256, Share, Text
from cropline_cloud_sync.reporting.selection import tidy_name
from cropline_models.errors import InputError
from cropline_models.files import write_atomically

FILE_NAME = "fleet.json"


class Order(Body):
    """What can be chosen at the station itself."""

    paused: bool = False
    lot: Text | None = None
    shift: Text | None = None
    recipe: Text | None = None

    @staticmethod
    def changes_in(order: dict[str, Any]) -> dict[str, Any]:
        if unknown := sorted(order.keys() - Order.model_fields.keys()):
            raise InputError(
                f"an order has no {unknown[0]!r}. It takes {', '.join(Order.model_fields)}."
            )
        names = {key: order.get(key) for key in ("lot", "shift")}
        trimmed = {key: tidy_name(name) for key, name in names.items() if isinstance(name, str)}
        try:
            return Order.model_validate(order | trimmed).model_dump(exclude_unset=True)
        except ValidationError as error:
            key = error.errors()[0]["loc"][0]
            remedy = f"give the {key} a name of 1 to 255 characters, on one line."
            raise InputError("paused is true or false." if key == "paused" else remedy) from None


class State(Order):
    format: Literal[1] = 1
    budget: Budget | None = None
    fixed_threshold: tuple[Sha256, Share] | None = None
    """A score, which means something only under that model."""
    successors: dict[Sha256, list[Sha256]] = {}  # noqa: RUF012
    """For a config's or recipe's model, those rolled out over it, oldest first."""

    def changed(self, changes: dict[str, Any]) -> Self:
        """A recipe brings its own budget."""
        dropped = {"budget": None, "fixed_threshold": None} if "recipe" in changes else {}
        return self.model_copy(update=dropped | changes)


def read_state(data_dir: Path) -> State:
    path = data_dir / FILE_NAME
    try:
        return State.model_validate_json(path.read_bytes()) if path.exists() else State()
    except ValidationError:
        raise InputError(
            f"{path} is damaged. Delete it, then set the recipe and lot again."
        ) from None


def write_state(data_dir: Path, state: State) -> None:
    write_atomically(data_dir / FILE_NAME, state.model_dump_json(indent=2).encode())
