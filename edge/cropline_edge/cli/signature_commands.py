"""`signature learn` and `signature match`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from cropline_edge.cli.classical_options import Clean, Extra, Features, Mask
from cropline_edge.cli.model_options import DataFolder
from cropline_edge.cli.output import JsonFlag, print_json, progress_bars
from cropline_models.errors import InputError

app = typer.Typer(
    help="Disease signatures: limits on features, in a file that you can edit.",
    no_args_is_help=True,
)


@app.command()
def learn(
    data: DataFolder,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="S.toml", help="The file to write.")
    ],
    features: Features = None,
    mask: Mask = "auto",
    clean: Clean = None,
    extra: Extra = None,
) -> None:
    """Write each class's strict and loose limits. By default, on colour, texture and spots."""
    from cropline_models.classical.diagnosis import learn_from_folder
    from cropline_models.classical.features import READABLE, parse_features
    from cropline_models.classical.signature_file import to_toml
    from cropline_models.dataset import as_text
    from cropline_models.files import check_writable, write_atomically

    names = parse_features("+".join(features or [READABLE]))
    check_writable(output, ".toml")
    if output.exists():
        raise InputError(f"{output} exists, and may hold edits. Remove it, or name another file.")
    with progress_bars() as progress:
        signature, extractor = learn_from_folder(data, names, mask, clean or (), extra, progress)
    write_atomically(output, to_toml(signature, extractor).encode())
    print(f"Wrote the limits of {', '.join(signature.classes)} to {as_text(output)}")


@app.command()
def match(
    file: Annotated[Path, typer.Argument(metavar="S.toml", help="From `signature learn`.")],
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="A picture, a folder of them, or a DATA folder."),
    ],
    extra: Extra = None,
    value: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=X", help="An extra column's value for all, like humidity=85."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Rank the classes for each picture, by the share of their limits that it meets."""
    from cropline_models.classical.diagnosis import rank_pictures
    from cropline_models.classical.export import find_pictures
    from cropline_models.classical.extras import read_extras
    from cropline_models.classical.signature_file import read_signature
    from cropline_models.dataset import as_text

    signature, extractor = read_signature(file)
    pictures = [path for item in find_pictures(paths) for path in item.views]
    extras = read_extras(extra, pictures, value or ())
    if unused := set(read_extras(None, pictures, value or ()).columns) - set(signature.extras):
        raise InputError(f"{file} has no limit on {min(unused)}. Check the name, or add one.")
    missing = [name for name in signature.extras if name not in extras.columns]
    note_unknown(missing, "for want of --extra or --value")
    with progress_bars() as progress:
        rankings = rank_pictures(signature, extractor, pictures, extras, progress)
    for path, ranks in zip(pictures, rankings, strict=True):
        label = next(iter(ranks)) if any(ranks.values()) else None
        if as_json:
            print_json({"picture": as_text(path), "label": label, "ranks": ranks})
        else:
            print(f"{as_text(path)}  {', '.join(f'{n} {rank:.0%}' for n, rank in ranks.items())}")


def note_unknown(columns: Sequence[str], why: str) -> None:
    if columns:
        print(f"cropline: the limits on {', '.join(columns)} are left out, {why}.", file=sys.stderr)
