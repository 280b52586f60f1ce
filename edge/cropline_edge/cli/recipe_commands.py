"""`recipe`: write, list, try and choose a station's recipes."""

import logging
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cropline_edge.cli.lot_commands import order
from cropline_edge.cli.output import JsonFlag, print_json
from cropline_edge.cli.station_commands import ConfigFile, open_journal
from cropline_edge.cli.trial_output import print_trial, warn_of_unmeasured
from cropline_models.errors import InputError

if TYPE_CHECKING:
    from cropline_edge.fleet.recipes import Recipe

log = logging.getLogger(__name__)
app = typer.Typer(help="Write, list, try and choose grading recipes.", no_args_is_help=True)


@app.command()
def examples(path: ConfigFile, as_json: JsonFlag = False) -> None:
    """Write example recipes for apples, citrus and tomatoes into the station's recipes_dir."""
    from cropline_edge.config.load import load_draft
    from cropline_edge.config.template import example_recipes

    config = load_draft(path)
    if config.rig == "sprayer":
        raise InputError(f"{path} is a sprayer's config, and the examples grade fruit.")
    folder = config.station.recipes_dir
    named = example_recipes(config.outlets.passed, config.outlets.reject)
    texts = {folder / name: text for name, text in named.items()}
    new = [file for file in texts if not file.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for file in new:
        file.write_text(texts[file], "utf-8")
    if as_json:
        print_json(
            {"written": list(map(str, new)), "kept": [str(f) for f in texts if f not in new]}
        )
        return
    for file in texts:
        print(f"Wrote {file}." if file in new else f"Kept {file} as it is.")
    print(f"Their limits are only examples. Try one: cropline simulate {path} --recipe apples")


@app.command("list")
def list_recipes(path: ConfigFile, as_json: JsonFlag = False) -> None:
    """List the station's recipes, with the numbers by which a PLC knows them and their grades."""
    from cropline_edge.config.load import load_draft
    from cropline_edge.core.grades import Scheme
    from cropline_edge.fleet.recipes import read_recipe, recipe_paths

    config = load_draft(path)
    files = recipe_paths(config.station.recipes_dir)
    for file in files:
        try:
            recipe = read_recipe(file, config)
        except InputError as error:
            entry: dict[str, Any] = {"name": file.stem, "problem": str(error)}
            line = f"{file.stem} can't be used: {error}"
        else:
            number, sizes = recipe.file.number, recipe.file.sizes
            lists = {
                "grades": list(Scheme(recipe.file).grades) if recipe.file.rule else [],
                "sizes": list(sizes.bands) if sizes else [],
            }
            entry = {"name": file.stem, "version": recipe.version, "number": number, **lists}
            line = f"{file.stem}, version {recipe.version}, number {number or 'not set'}"
            for key, names in ((key, names) for key, names in lists.items() if names):
                line += f"\n  {key}: " + ", ".join(f"{n}={x}" for n, x in enumerate(names, 1))
        print_json(entry) if as_json else print(line)
    if not files:
        log.warning(
            "No recipes are in %s. See `cropline recipe examples`.", config.station.recipes_dir
        )


@app.command()
def use(path: ConfigFile, name: str, as_json: JsonFlag = False) -> None:
    """Grade by this recipe, as its file is now. Fruit already on the belt keep theirs."""
    order(path, {"recipe": name}, as_json)


@app.command()
def drop(path: ConfigFile, as_json: JsonFlag = False) -> None:
    """Go back to the config's model and outlets, with no grades."""
    order(path, {"recipe": None}, as_json)


@app.command("try")
def try_recipe(
    path: ConfigFile,
    recipe: Annotated[str, typer.Argument(help="The name of one of the station's, or a file.")],
    lot: Annotated[str | None, typer.Option(help="Default: that of the newest record.")] = None,
    shift: Annotated[str | None, typer.Option(help="A shift, instead of a lot.")] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Another data folder, as from simulate --out."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show how a recipe would have graded a past lot. Nothing is changed."""
    import json

    from cropline_edge.config.load import load_config
    from cropline_edge.core.grades import Scheme
    from cropline_edge.fleet.recipes import recipe_file
    from cropline_edge.fleet.state import Order
    from cropline_edge.replay.regrading import regrade
    from cropline_edge.station.preflight import check_recipe

    if lot and shift:
        raise InputError("give --lot or --shift, not both.")
    names = Order.changes_in({"lot": lot, "shift": shift})
    lot, shift = names["lot"], names["shift"]
    config = load_config(path)
    tried = check_recipe(config, recipe_file(config, recipe))
    with closing(open_journal(data or path)) as journal:
        if not (lot or shift):
            lot = next((json.loads(text)["lot"] for text in list(journal.records(1))), None)
        what = f"shift {shift!r}" if shift else f"lot {lot!r}" if lot else "the journal"
        name = shift or lot
        texts = journal.records_of("shift" if shift else "lot", name) if name else journal.records()
        result = regrade(map(json.loads, texts), Scheme(tried.file, config.outlets))
    if not result["items"]:
        remedy = "Check the name." if name else "Run a lot first, or name a simulation with --data."
        raise InputError(f"{what} has no items in {data or config.station.data_dir}. {remedy}")
    _warn_of_limits(tried, result)
    if as_json:
        print_json({"lot": lot, "shift": shift, "recipe_version": tried.version, **result})
    else:
        print_trial(what, result)


def _warn_of_limits(recipe: "Recipe", result: dict[str, Any]) -> None:
    other_model = recipe.model and result["models"] != [recipe.model.sha256]
    file = recipe.file
    if other_model or recipe.budget or file.k or file.measure.model_fields_set:
        log.warning(
            "Verdicts and figures are as recorded: the recipe's model, budget and [measure] "
            "are not tried, only its rules. `cropline replay` tries a model on a recording."
        )
    warn_of_unmeasured(result)
