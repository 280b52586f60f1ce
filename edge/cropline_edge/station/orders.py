"""Changes a station's recipe, lot or shift from the command line, whether or not it is running."""

from contextlib import closing
from pathlib import Path
from typing import Any

from cropline_edge.config.load import data_dir_of, load_config
from cropline_edge.fleet.control_client import Reply, ask
from cropline_edge.journal.lock import StationRunning, lock_station
from cropline_models.errors import InputError


def give_order(path: Path, order: dict[str, Any]) -> Reply:
    """Return the station's status afterwards. An empty order only asks for that.

    `path` is its config, or its data folder while it runs.
    """
    reply = ask(path if path.is_dir() else data_dir_of(path), order)
    if reply is None and path.is_dir():
        raise InputError(f"no station is running in {path}. Name its config instead.")
    if reply is None:
        return _while_off(path, order)
    if "refusal" in reply:
        raise InputError(reply["refusal"])
    return reply


def _while_off(config_path: Path, order: dict[str, Any]) -> Reply:
    from cropline_edge.core.item import Labels
    from cropline_edge.fleet.state import Order, read_state, write_state
    from cropline_edge.journal.periods import off_period
    from cropline_edge.journal.store import Journal

    data_dir, changes = data_dir_of(config_path), Order.changes_in(order)
    if changes.get("recipe"):
        _require_usable(config_path, changes["recipe"])
    try:
        state = read_state(data_dir)
        if changes:
            with lock_station(data_dir), closing(Journal(data_dir)) as journal:
                # The time until now belongs to the lot and shift that are ending.
                state = read_state(data_dir)
                labels = Labels(state.lot, state.shift, state.recipe)
                journal.append((), (), off_period(journal.last_period(), labels))
                write_state(data_dir, state := state.changed(changes))
    except StationRunning:
        raise InputError("the station is starting or stopping. Try again in a moment.") from None
    return {"state": "off", **state.model_dump(include=set(Order.model_fields))}


def _require_usable(config_path: Path, name: str) -> None:
    from cropline_edge.fleet.recipes import recipe_path
    from cropline_edge.station.preflight import check_recipe

    config = load_config(config_path)
    for text in check_recipe(config, recipe_path(config.station.recipes_dir, name)).missing_files():
        raise InputError(f"{text}. Copy it there first.")
