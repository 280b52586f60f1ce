"""Signatures on picture files: learning one from a folder, and ranking classes by it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cropline_models.classical.examples import examples_of
from cropline_models.classical.extraction import Extractor
from cropline_models.classical.extras import Extras, read_extras
from cropline_models.classical.graphs import score, start
from cropline_models.classical.sample import Array
from cropline_models.classical.signature import Signature, learn_signature
from cropline_models.classical.split import plan_labels
from cropline_models.classical.survey import choose_preparation, columns, survey
from cropline_models.progress import Progress


def learn_from_folder(
    data: Path,
    features: tuple[str, ...],
    mask: str,
    clean: Iterable[str],
    extra: Path | None,
    progress: Progress,
) -> tuple[Signature, Extractor]:
    plan = plan_labels(data, progress=progress)
    extras = read_extras(extra, plan.paths)
    extractor = Extractor(features, choose_preparation(plan.paths, mask, clean))
    examples = examples_of(plan, *_table(extractor, plan.paths, extras, progress))
    return learn_signature(examples), extractor


def rank_pictures(
    signature: Signature,
    extractor: Extractor,
    paths: Sequence[Path],
    extras: Extras,
    progress: Progress,
) -> list[dict[str, float]]:
    """For each picture, every class's rank from 0 to 1, the highest first."""
    rows, names = _table(extractor, paths, extras, progress)
    classes = list(signature.classes)
    return [
        {classes[i]: round(float(ranks[i]), 4) for i in np.argsort(-ranks, kind="stable")}
        for ranks in score(start(signature.graph(names)), rows)
    ]


def _table(
    extractor: Extractor, paths: Sequence[Path], extras: Extras, progress: Progress
) -> tuple[Array, tuple[str, ...]]:
    features = extractor.features
    rows = survey(paths, features, extractor.preparation, progress).table(features)
    return np.hstack([rows, extras.rows]), columns(features) + extras.columns
