"""`replay`, and the options by which `run` and `simulate` record."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cropline_edge.cli.output import JsonFlag, print_json
from cropline_edge.cli.trial_output import print_trial, warn_of_unmeasured
from cropline_models.errors import InputError

if TYPE_CHECKING:
    from cropline_edge.replay.player import Player
    from cropline_edge.replay.recording import Recording
    from cropline_edge.replay.trial import Trial

RECORD_MB = 1000

log = logging.getLogger(__name__)
app = typer.Typer()
RecordFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Record the run here, for `cropline replay`.")
]
RecordLimit = Annotated[int, typer.Option(min=1, help="The most that DIR's recordings may take.")]


@contextmanager
def recording_in(folder: Path | None, max_mb: int, realtime: bool) -> Iterator["Recording | None"]:
    from cropline_edge.replay.recording import Recording
    from cropline_edge.replay.writer import Writer

    if folder is None:
        yield None
        return
    with closing(Writer(folder, max_mb, realtime)) as writer:
        yield Recording(writer)


@app.command()
def replay(
    path: Annotated[Path, typer.Argument(metavar="DIR", help="As given to --record.")],
    model: Annotated[Path | None, typer.Option(help="Show what this model would change.")] = None,
    recipe: Annotated[
        str | None, typer.Option(help="Or this recipe: a file, or one of the station's.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Reproduce a recorded run's decisions, or show what another model or recipe would change."""
    from collections import Counter

    from cropline_edge.replay.player import Player

    player = Player(_find_recording(path))
    trial = _trial(player, model, recipe)
    verdicts: Counter[str] = Counter()
    models = set()
    for finished in (each for each in player.play() if each.item):
        verdicts[finished.record["verdict"]] += 1
        models.add(finished.record["model"])
        if trial:
            trial.add(finished)
    summary = {
        "recording": str(player.folder),
        "identical": player.difference is None,
        "inputs": player.inputs,
        "items": verdicts.total(),
        "passed": verdicts["pass"],
        "rejected": verdicts["reject"],
        "uninspected": verdicts["uninspected"],
        "cropline": player.header.cropline,
        "config_sha256": player.header.config_sha256,
        "models": sorted(models),
        "ending": None if player.difference else player.ending,
        "crash": player.crash,
        "difference": player.difference,
        "trial": trial and trial.result(),
    }
    if trial:
        _warn_of_gaps(trial.result())
    print_json(summary) if as_json else _print_summary(summary, player.config.rig != "sprayer")
    if player.difference:
        raise typer.Exit(1)


def _find_recording(path: Path) -> Path:
    from cropline_edge.journal.store import FILE_NAME
    from cropline_edge.replay.entries import INPUTS_NAME
    from cropline_edge.replay.writer import recordings_in

    path.stat()  # One that does not exist is told as such.
    folder = path.parent if path.name == INPUTS_NAME else path
    if (folder / INPUTS_NAME).exists():
        return folder
    if found := recordings_in(folder):
        if len(found) > 1:
            log.info("This is the newest of %d. For another, name it, as %s.", len(found), found[0])
        return found[-1]
    config, data = path, ""
    if path.suffix != ".toml":
        config, data = Path("CONFIG"), f" --data {path}"
    advice = (
        f"{path} is no recording. Make one with `cropline run {config} --record DIR` or "
        f"`cropline simulate {config} --record DIR`, and replay that DIR."
    )
    if path.suffix == ".toml" or (path / FILE_NAME).exists():
        advice += f" To try rules on its journal: `cropline recipe try {config} RECIPE{data}`."
    raise InputError(advice)


def _trial(player: "Player", model_path: Path | None, recipe_name: str | None) -> "Trial | None":
    if not (model_path or recipe_name):
        return None
    from cropline_edge.fleet.recipes import read_recipe, recipe_file
    from cropline_edge.replay.trial import Trial
    from cropline_models import load

    model, recipe = load(model_path) if model_path else None, None
    if recipe_name:
        recipe = read_recipe(recipe_file(player.config, recipe_name), player.config)
        if model and recipe.file.model:
            raise InputError(f"{recipe.path} names its own model. Leave out --model.")
        model = model or recipe.with_model().model
        if not model and (recipe.budget or recipe.file.k):
            log.warning("The recipe's budget and k are not tried. Name the model with --model.")
        if recipe.file.measure.model_fields_set:
            log.warning("Figures are as recorded: the recipe's [measure] is not tried.")
    return Trial(player, model, recipe)


def _warn_of_gaps(trial: dict[str, Any]) -> None:
    for key, why in (
        ("without_pictures", "the recording lacks some of their views"),
        ("stopped_early", "the stand stopped at a view that no longer condemns them"),
    ):
        if trial[key]:
            log.warning("%d items are left out: %s.", trial[key], why)
    warn_of_unmeasured(trial)


def _print_summary(summary: dict[str, Any], packs: bool) -> None:
    from cropline_edge.replay.entries import STOPPED

    print(
        "{items} items: {passed} passed, {rejected} rejected, {uninspected} uninspected.".format(
            **summary
        )
    )
    if difference := summary["difference"]:
        print(
            "Then the replay differs from what cropline {cropline} did, at line {line} ({input}).\n"
            "Recorded: {recorded}\nReplayed: {replayed}".format(**summary, **difference)
        )
    else:
        print("All {inputs} inputs gave the recorded commands and records.".format(**summary))
        if summary["ending"] != STOPPED:
            print("The recording ends early: {ending}.".format(**summary))
    if summary["crash"]:
        print("The core {crash}.".format(**summary))
    if summary["trial"] and summary["trial"]["items"]:
        print()
        print_trial("the recording", summary["trial"], packs)
