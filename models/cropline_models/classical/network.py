"""The quick network, as the yardstick in a comparison."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cropline_models import training
from cropline_models.classical.sample import Array
from cropline_models.classical.split import Split
from cropline_models.dataset import Item
from cropline_models.loading import load
from cropline_models.pictures import map_pictures, read_picture
from cropline_models.progress import Progress, quiet
from cropline_models.training.backbone import Weights


def score_network(
    split: Split,
    items: Sequence[Item],
    weights: Weights,
    group_by: str | None = None,
    progress: Progress = quiet,
) -> tuple[Array, float]:
    """Train on the items. Return the test pictures' logits, and processor ms a picture."""
    with tempfile.TemporaryDirectory() as folder:
        file, good = Path(folder, "network.onnx"), split.plan.good
        training.train(
            items, file, backbone=weights, good=good, group_by=group_by, progress=progress
        )
        model = load(file)

    def work(path: Path) -> tuple[list[float], float]:
        picture = read_picture(path, model.min_side_px)
        started_s = time.thread_time()
        return model.logits(picture), 1000 * (time.thread_time() - started_s)

    logits, spent_ms = zip(*map_pictures(work, split.test_paths, "Scoring", progress), strict=True)
    order = [model.info.classes.index(name) for name in split.plan.classes]
    return np.array(logits)[:, order], float(np.median(spent_ms))
