"""`init`, `check`, `run` and `journal`."""

from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cropline_edge.cli.output import JsonFlag, print_json
from cropline_edge.cli.replay_command import RECORD_MB, RecordFolder, RecordLimit, recording_in
from cropline_models.errors import InputError

if TYPE_CHECKING:
    from cropline_edge.journal.store import Journal

app = typer.Typer()
ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The station's TOML file.")]
JournalPath = Annotated[Path, typer.Argument(help="A station's config, or its data folder.")]
EnableFlag = Annotated[bool, typer.Option("--enable", help="Give one enable, at the start.")]


class Rig(StrEnum):
    CONVEYOR = "conveyor"
    STAND = "stand"
    SPRAYER = "sprayer"


@app.command()
def init(
    rig: Rig,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "station.toml"
    ),
    as_json: JsonFlag = False,
) -> None:
    """Write a commented config to start from."""
    from cropline_edge.config.template import template

    if output.exists() and not output.is_file():
        raise InputError(f"{output} is not a file. Give another name with -o.")
    if output.exists() and output.stat().st_size:
        raise InputError(f"{output} already exists. Choose another name, or delete it first.")
    output.parent.mkdir(parents=True, exist_ok=True)
    output.touch(0o640)  # It will hold the broker's password.
    output.write_text(template(rig), "utf-8")
    if as_json:
        print_json({"config": str(output)})
    else:
        print(f"Wrote {output}. Try it with: cropline simulate {output}")


@app.command()
def check(path: ConfigFile, as_json: JsonFlag = False) -> None:
    """Check a config, its model and its recipes, or one recipe alone. Nothing moves."""
    from cropline_edge.config.load import load_config
    from cropline_edge.config.pace import pace_of
    from cropline_edge.config.recipe import RecipeFile
    from cropline_edge.station.preflight import (
        check_files,
        check_recipes,
        load_station_model,
        missing_for_run,
    )
    from cropline_edge.station.rules import rules_by_lane
    from cropline_models.toml_file import read_toml

    table = read_toml(path)
    if not table.keys() & {"rig", "station"} and table.keys() & RecipeFile.model_fields.keys() - {
        "format"
    }:
        _check_recipe_alone(path, as_json)
        return
    config = load_config(path)
    recipes = check_recipes(config)
    check_files(config)
    loadable = config.uses_model and config.model.path.exists()
    rules = rules_by_lane(config, load_station_model(config)) if loadable else {}
    (figures, sentence), missing = pace_of(config), missing_for_run(config)
    missing += [text for recipe in recipes for text in recipe.missing_files()]
    names = [recipe.path.stem for recipe in recipes]
    lanes = [
        {"lane": n, "views": config.views_on(n), "k": rule.k, "threshold": rule.threshold}
        for n, rule in rules.items()
    ]
    if as_json:
        print_json({**figures, "lanes": lanes, "recipes": names, "missing": missing})
        return
    print(f"{path} is valid. {sentence}")
    for lane in lanes:
        print(
            "Lane {lane} rejects when {k} of {views} views score {threshold:.3f} or more.".format(
                **lane
            )
        )
    if not config.uses_model:
        print("It sprays every green plant, crops too.")
    if names:
        print(f"Its recipes are valid: {', '.join(names)}.")
    if missing:
        print("Still needed for `cropline run`:", *missing, sep="\n  ")


def _check_recipe_alone(path: Path, as_json: bool) -> None:
    from cropline_edge.fleet.recipes import read_recipe

    recipe = read_recipe(path).with_model()
    if recipe.model:
        recipe.require_classes_of(recipe.model)
    if as_json:
        print_json({"recipes": [path.stem], "missing": recipe.missing_files()})
    else:
        print(f"{path} is a valid recipe. To check its outlets too, check the station's config.")


@app.command()
def run(
    path: ConfigFile,
    enable: EnableFlag = False,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Decide and record, but fire nothing.")
    ] = False,
    no_uplink: Annotated[
        bool, typer.Option("--no-uplink", help="`cropline uplink` runs as a service of its own.")
    ] = False,
    record: RecordFolder = None,
    record_mb: RecordLimit = RECORD_MB,
    as_json: JsonFlag = False,
) -> None:
    """Run the station until it is stopped, or its recordings end."""
    from cropline_edge.config.load import load_config
    from cropline_edge.station.run import run

    config = load_config(path, shadow=shadow)
    with recording_in(record, record_mb, realtime=True) as tape:
        counts = run(config, enable, own_uplink=not no_uplink, tape=tape)
    summary = {
        "items": counts["items"],
        "passed": counts["pass"],
        "rejected": counts["reject"],
        **{key: counts[key] for key in ("uninspected", "late", "records_lost")},
    }
    if as_json:
        print_json(summary)
    else:
        print(", ".join(f"{count} {key.replace('_', ' ')}" for key, count in summary.items()))


@app.command()
def journal(
    path: JournalPath,
    last: Annotated[
        int | None, typer.Option(min=1, max=10**12, help="Only the newest N records.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a station's records, oldest first."""
    import json

    with closing(open_journal(path)) as opened:
        for text in opened.records(last):
            if as_json:
                print(text)
                continue
            if "verdict" not in (r := json.loads(text)):
                continue  # A sprayer's ground, which `cropline map` shows.
            what = f"{r['verdict']} ({r['reason'] or r['label']})"
            if r["rank"] is not None:
                what += f": {' '.join(filter(None, [r['grade'], r['size']]))} by {r['rule']!r}"
            where = r["outlet"] or "unknown"
            if r["shadow"] and r["planned_outlet"] != r["outlet"]:
                where += f" (would have gone to {r['planned_outlet']})"
            print(f"{r['time']}  {r['id']}  lane {r['lane']}  {what} -> {where}")


def open_journal(path: Path) -> "Journal":
    from cropline_edge.config.load import data_dir_of
    from cropline_edge.journal.store import FILE_NAME, Journal

    data_dir = path if path.is_dir() else data_dir_of(path)
    if not (data_dir / FILE_NAME).exists():
        raise InputError(f"{data_dir} holds no journal. One is started by `cropline run`.")
    opened = Journal(data_dir)
    for caveat in opened.caveats():
        typer.echo(caveat, err=True)
    return opened
