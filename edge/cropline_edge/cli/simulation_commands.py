"""`simulate`."""

import logging
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from cropline_edge.cli.output import JsonFlag, ground_sentence, print_json
from cropline_edge.cli.replay_command import RECORD_MB, RecordFolder, RecordLimit, recording_in
from cropline_edge.cli.station_commands import ConfigFile
from cropline_edge.sim.faults import Fault
from cropline_models.errors import InputError

MAX_ITEMS = 2_000_000

log = logging.getLogger(__name__)
app = typer.Typer()
Items = Annotated[int, typer.Option(min=1, max=MAX_ITEMS, help="How many fruit, or target plants.")]
Seed = Annotated[int, typer.Option(help="Another seed gives another lot.")]


@app.command()
def simulate(
    path: ConfigFile,
    items: Items = 200,
    seed: Seed = 0,
    model: Annotated[Path | None, typer.Option(help="Default: the demo's model.")] = None,
    pictures: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Carry these pictures, not rendered fruit.")
    ] = None,
    fault: Annotated[list[Fault] | None, typer.Option(help="May be repeated.")] = None,
    rate: Annotated[
        float | None, typer.Option(min=0.01, max=1000, help="Items a second, over all lanes.")
    ] = None,
    realtime: Annotated[
        bool, typer.Option("--realtime", help="Use the real processes and the real clock.")
    ] = False,
    broker: Annotated[str | None, typer.Option(metavar="URL", help="Publish the records.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the journal and saved views here.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="The name of one of the station's, or a file.")
    ] = None,
    lot: Annotated[str | None, typer.Option(help="The lot that the records name.")] = None,
    shift: Annotated[str | None, typer.Option(help="The shift that the records name.")] = None,
    modbus: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="PORT", help="Serve the config's [modbus] here."),
    ] = None,
    record: RecordFolder = None,
    record_mb: RecordLimit = RECORD_MB,
    as_json: JsonFlag = False,
) -> None:
    """Run a config against a simulated plant, and judge where each fruit lands."""
    from rich.console import Console
    from rich.progress import Progress

    from cropline_edge.config.load import load_config
    from cropline_edge.demo.model import cached_demo_model
    from cropline_edge.fleet.recipes import read_recipe, recipe_file
    from cropline_edge.fleet.state import Order
    from cropline_edge.sim.carried import CarriedProduce
    from cropline_edge.sim.rendered import RenderedProduce
    from cropline_edge.sim.simulation import (
        Simulation,
        plant_for,
        require_own_folder,
        simulated,
        with_modbus,
    )
    from cropline_edge.station.any_green import AnyGreen
    from cropline_models import Model, load

    console = Console(stderr=True)
    with tempfile.TemporaryDirectory() as scratch:
        real = load_config(path)
        config = simulated(real, out or Path(scratch), broker)
        require_own_folder(config)
        if modbus:
            config = with_modbus(config, real.modbus, modbus)
        if recipe:
            file = recipe_file(config, recipe)
            station = config.station.model_copy(update={"recipes_dir": file.parent})
            config, recipe = config.model_copy(update={"station": station}), file.stem
            if own_model := read_recipe(file, config).file.model:
                if model:
                    raise InputError(f"{file} names its own model. Leave out --model.")
                model = own_model
        if model and not config.uses_model:
            raise InputError(
                "green-on-brown uses no model. Change targets.mode, or leave out --model."
            )
        loaded: Model = AnyGreen()
        if config.uses_model:
            loaded = load(model) if model else cached_demo_model(field=config.rig == "sprayer")
        if pictures and loaded.info.demo:
            log.warning("The demo's model knows only rendered fruit. Name yours with --model.")
        elif config.uses_model and not model and config.model.path.exists():
            advice = "Using the demo's model. To try %s, add --model with it, and --pictures DATA."
            log.info(advice, config.model.path)
        produce = (
            CarriedProduce(pictures, loaded.info.good, seed) if pictures else RenderedProduce(seed)
        )
        simulation = Simulation(plant_for(config, produce, items, seed, fault or (), rate), loaded)
        # What a server chose in an earlier run in this folder holds, as on a real station.
        choices = {"recipe": recipe, "lot": lot, "shift": shift}
        given = {key: name for key, name in choices.items() if name is not None or not broker}
        simulation.choices = Order.changes_in(given if broker else given | {"paused": False})
        with (
            recording_in(record, record_mb, realtime) as simulation.tape,
            Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
        ):
            task = progress.add_task("Sorting", total=items)
            summary = simulation.run(realtime, lambda _: progress.advance(task))
    print_summary(summary, as_json)


def print_summary(summary: dict[str, Any], as_json: bool) -> None:
    if summary.get("unsent"):
        log.warning("The broker did not acknowledge %d records.", summary["unsent"])
    elif summary.get("unstored"):
        log.warning(
            "The broker took the records, but no server has stored %d of them.", summary["unstored"]
        )
    if as_json:
        print_json(summary)
        return
    if "targets" in summary:
        print(
            "{targets} targets: {hit:.1%} hit; {wasted:.1%} of the spray wasted.".format(**summary)
        )
        print(ground_sentence(summary))
    else:
        _print_fruit(summary)
    for message in summary["alarms"]:
        print("Alarm:", message)


def _print_fruit(summary: dict[str, Any]) -> None:
    print(
        "{items} items: {passed} passed, {rejected} rejected, {uninspected} uninspected; "
        "{late} late, {misrouted} misrouted.\n"
        "Good fruit lost: {good_lost:.1%}. Bad fruit passed: {bad_passed:.1%}.".format(**summary)
    )
    if summary["misrouted"]:
        print(
            "Of the misrouted, {outlet_unknown} have a record that gives their outlet as unknown, "
            "and {unrecorded} have none. The simulated feed runs on when line OK drops.".format(
                **summary
            )
        )
    if summary["grades"].keys() - {"pass", "reject", "uninspected"}:
        print("Grades:", ", ".join(f"{n} {name}" for name, n in summary["grades"].items()) + ".")
    if summary["diameter_error_mm"] is not None:
        print("Measured diameters are at most {diameter_error_mm:g} mm off.".format(**summary))
    if summary.get("cycle_s"):
        print(
            "A cycle takes {cycle_s:.2f} s; turning and settling, {mechanical_s:.2f} s.".format(
                **summary
            )
        )
