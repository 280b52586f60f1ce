"""The options that the commands for classical methods share."""

from pathlib import Path
from typing import Annotated

import typer

FEATURES_HELP = (
    "gch, ccv, bic, lbp, clbp, unser, isadh, glcm, run-length or colour-moments, each with -rgb or "
    "-hsv; or tamura, hu, hog, shape or spots. Join several with +."
)
CLASSIFIER_HELP = (
    "svm, knn, neural-network, decision-tree, random-forest, random-subspace, naive-bayes, "
    "logistic-regression or signature."
)

Features = Annotated[list[str] | None, typer.Option(metavar="NAME", help=FEATURES_HELP)]
Mask = Annotated[
    str,
    typer.Option(
        metavar="item|whole|auto",
        help="Where features are computed. auto takes the item if the background is plain.",
    ),
]
Clean = Annotated[
    list[str] | None,
    typer.Option(
        metavar="STEP", help="Clean up first: hairs, median, top-hat or equalise. Repeat for more."
    ),
]
Extra = Annotated[
    Path | None,
    typer.Option(
        metavar="CSV",
        help="More columns for the signature, headed like picture,temperature,humidity.",
    ),
]
