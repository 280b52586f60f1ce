"""The subcommands for classical methods: features, compare and fit."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cropline_edge.cli import signature_commands
from cropline_edge.cli.classical_options import (
    CLASSIFIER_HELP,
    FEATURES_HELP,
    Clean,
    Extra,
    Features,
    Mask,
)
from cropline_edge.cli.model_options import (
    Backbone,
    CondemningViews,
    DataFolder,
    Good,
    GroupBy,
    MaxBadPassed,
    MaxGoodLost,
    OutputModel,
    Views,
)
from cropline_edge.cli.output import JsonFlag, print_json, print_rows, print_trained, progress_bars
from cropline_models.errors import InputError

app = typer.Typer()
app.add_typer(signature_commands.app, name="signature")

FeatureSets = Annotated[
    list[str] | None,
    typer.Option("--features", metavar="NAME", help=f"{FEATURES_HELP} By default, all."),
]


@app.command()
def features(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="A picture, a folder of them, or a DATA folder."),
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="F.csv", help="By default, standard output."),
    ] = None,
    feature_sets: FeatureSets = None,
    mask: Mask = "auto",
    clean: Clean = None,
) -> None:
    """Export colour, texture, shape and spot features as CSV, with a row a picture."""
    from cropline_models.classical.export import MARK, export_features
    from cropline_models.classical.features import FEATURES, parse_features
    from cropline_models.files import check_writable, require_own, write_atomically

    names = parse_features("+".join(feature_sets or FEATURES))
    if output is not None:
        check_writable(output, ".csv")
        require_own(output, MARK.encode(), "`cropline features`")
    with progress_bars() as progress:
        content = export_features(paths, names, mask, clean or (), progress).encode()
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        write_atomically(output, content)


@app.command()
def compare(
    train: Annotated[Path, typer.Argument(metavar="TRAIN", help="A DATA folder to learn from.")],
    test: Annotated[Path, typer.Argument(metavar="TEST", help="Another, to score on.")],
    page: Annotated[
        Path, typer.Option("--output", "-o", metavar="PAGE.html", help="The page to write.")
    ] = Path("compare.report.html"),
    feature_sets: FeatureSets = None,
    classifiers: Annotated[
        list[str] | None,
        typer.Option("--classifier", metavar="NAME", help=f"{CLASSIFIER_HELP} By default, all."),
    ] = None,
    mask: Mask = "auto",
    clean: Clean = None,
    extra: Extra = None,
    good: Good = None,
    group_by: GroupBy = None,
    network: Annotated[bool, typer.Option(help="Train the quick network too.")] = True,
    backbone: Backbone = None,
    as_json: JsonFlag = False,
) -> None:
    """Score classical features by classifiers, beside the quick network.

    Repeat --features and --classifier to choose several.
    """
    from cropline_models.classical import comparison, summary
    from cropline_models.classical.classifiers import CLASSIFIERS, SIGNATURE, parse_classifier
    from cropline_models.classical.extras import read_extras
    from cropline_models.classical.features import FEATURES, READABLE, parse_features
    from cropline_models.classical.page import MARK, render_page
    from cropline_models.classical.split import read_split
    from cropline_models.classical.survey import choose_preparation
    from cropline_models.dataset import as_text
    from cropline_models.files import check_writable, require_own, write_atomically
    from cropline_models.training.backbone import choose_weights
    from cropline_models.training.hub import HubUnreachable

    sets = list(dict.fromkeys(map(parse_features, feature_sets or [*FEATURES, READABLE])))
    names = list(dict.fromkeys(map(parse_classifier, classifiers or CLASSIFIERS)))
    if extra and SIGNATURE not in names:
        raise InputError(f"only the signature takes --extra. Add --classifier {SIGNATURE}.")
    check_writable(page, ".html")
    require_own(page, MARK.encode(), "`cropline compare`")
    with progress_bars() as progress:
        split = read_split(train, test, good or (), group_by, progress)
        extras = read_extras(extra, split.plan.paths + split.test_paths)
        preparation = choose_preparation(split.plan.paths, mask, clean or ())
        weights, notes = None, split.notes
        try:
            weights = choose_weights(backbone, progress) if network else None
        except HubUnreachable as error:
            notes = [*notes, f"The network is left out, because {error}"]
        if extra:
            notes = [*notes, "Only the signature's rows use --extra, and a model can't."]
        if weights and weights.source.startswith("random"):
            notes = [*notes, "The network's backbone is random, which suits only easy pictures."]
        rows = comparison.compare(
            split, sets, names, preparation, extras, weights, group_by, progress
        )

    repeated = {"--clean": clean, "--good": good, "--group-by": group_by and [group_by]}
    shared = [
        part for flag, given in repeated.items() for each in given or () for part in (flag, each)
    ]
    facts = summary.summarise(
        rows, split, preparation, [as_text(train), "--mask", preparation.mask, *shared]
    )
    write_atomically(page, render_page(as_text(train), rows, split, facts, notes).encode())
    for note in notes:
        print(f"cropline: {note}", file=sys.stderr)
    if not as_json:
        print(summary.as_table(rows), end="\n\n")
        print_rows(facts | {"Page": as_text(page)})
        return
    for row in rows:
        method = {"features": row.features, "classifier": row.classifier}
        print_json(method | asdict(row.metrics) | {"ms_a_picture": round(row.ms, 3)})


@app.command()
def fit(
    data: DataFolder,
    output: OutputModel,
    features: Features = None,
    classifier: Annotated[str | None, typer.Option(metavar="NAME", help=CLASSIFIER_HELP)] = None,
    signature: Annotated[
        Path | None,
        typer.Option(metavar="S.toml", help="A signature file, in place of those two."),
    ] = None,
    mask: Mask = "auto",
    clean: Clean = None,
    good: Good = None,
    group_by: GroupBy = None,
    views: Views = None,
    k: CondemningViews = None,
    max_good_lost: MaxGoodLost = None,
    max_bad_passed: MaxBadPassed = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a row of `compare` into a model for a line. By default, clbp-hsv with svm."""
    from cropline_models.classical.classifiers import parse_classifier
    from cropline_models.classical.extraction import Extractor
    from cropline_models.classical.features import parse_features
    from cropline_models.classical.fitting import fit_model
    from cropline_models.classical.signature import Signature
    from cropline_models.classical.signature_file import read_signature
    from cropline_models.classical.survey import choose_preparation
    from cropline_models.training.plan import Asked, make_plan
    from cropline_models.training.saving import check_output

    if features == ["network"]:
        raise InputError("the network is not a classical method. Make it with cropline train.")
    if signature and (features or classifier or clean or mask != "auto"):
        raise InputError(
            f"{signature} names its own features. Leave out --features, --classifier, --mask and "
            "--clean."
        )
    names = parse_features("+".join(features or ["clbp-hsv"]))
    method: str | Signature = parse_classifier(classifier or "svm")
    check_output(output)
    extractor = None
    if signature:
        method, extractor = read_signature(signature)
        signature_commands.note_unknown(method.extras, "since a line has only the picture")
    with progress_bars() as progress:
        budgets = max_good_lost, max_bad_passed
        asked = Asked(tuple(good or ()), group_by, views, 1 if k is None else k, *budgets)
        plan = make_plan(data, asked, progress)
        extractor = extractor or Extractor(names, choose_preparation(plan.paths, mask, clean or ()))
        info = fit_model(plan, output, extractor, method, progress)
    print_trained(info, output, as_json)
