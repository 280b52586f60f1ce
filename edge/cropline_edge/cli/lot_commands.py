"""`lot`, `shift`, `status`, `pause` and `resume`. They work whether or not the station runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cropline_edge.cli.output import JsonFlag, print_json
from cropline_edge.cli.station_commands import ConfigFile

app = typer.Typer()
lots = typer.Typer(help="Start or end a lot.", no_args_is_help=True)
shifts = typer.Typer(help="Start or end a shift.", no_args_is_help=True)
app.add_typer(lots, name="lot")
app.add_typer(shifts, name="shift")
Name = Annotated[str, typer.Argument(help="The name that records and reports will show.")]


@lots.command("start")
def start_lot(
    path: ConfigFile,
    name: Name,
    recipe: Annotated[
        str | None, typer.Option(help="A recipe to change to at the same moment.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Fruit first seen from now on belong to this lot."""
    order(path, {"lot": name} | ({} if recipe is None else {"recipe": recipe}), as_json)


@lots.command("end")
def end_lot(path: ConfigFile, as_json: JsonFlag = False) -> None:
    """Fruit first seen from now on belong to no lot."""
    order(path, {"lot": None}, as_json)


@shifts.command("start")
def start_shift(path: ConfigFile, name: Name, as_json: JsonFlag = False) -> None:
    """Fruit first seen from now on belong to this shift."""
    order(path, {"shift": name}, as_json)


@shifts.command("end")
def end_shift(path: ConfigFile, as_json: JsonFlag = False) -> None:
    """Fruit first seen from now on belong to no shift."""
    order(path, {"shift": None}, as_json)


@app.command()
def status(path: ConfigFile, as_json: JsonFlag = False) -> None:
    """Show whether a station runs, and its recipe, lot, shift and alarms."""
    order(path, {}, as_json)


@app.command()
def pause(path: ConfigFile, as_json: JsonFlag = False) -> None:
    """Hold the feed, or stop spraying. Fruit on the belt are still sorted. Not a safety stop."""
    order(path, {"paused": True}, as_json)


@app.command()
def resume(path: ConfigFile, as_json: JsonFlag = False) -> None:
    """End a pause. After a fault, the line still needs a fresh enable."""
    order(path, {"paused": False}, as_json)


def order(path: Path, changes: dict[str, Any], as_json: bool) -> None:
    from cropline_edge.station.orders import give_order

    now = give_order(path, changes)
    if as_json:
        print_json(now)
        return
    lines = {key: now[key] or "none" for key in ("recipe", "lot", "shift")}
    if now.get("recipe_version"):
        lines["recipe"] += f", version {now['recipe_version']}"
    also_paused = now["paused"] and now["state"] != "paused"
    lines = {"state": now["state"] + ", and paused" * also_paused, **lines}
    if "counts" in now and not changes:
        lines["counts"] = ", ".join(f"{n} {key}" for key, n in now["counts"].items())
    for key, text in [*lines.items(), *(("alarm", text) for text in now.get("alarms", ()))]:
        print(f"{key.capitalize() + ':':8}{text}")
