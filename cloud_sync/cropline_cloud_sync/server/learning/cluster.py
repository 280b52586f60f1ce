"""Runs the backbone over the training pictures on a Dask cluster. Workers need no storage."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import distributed
import numpy as np
from numpy.typing import NDArray

from cropline_models.errors import InputError
from cropline_models.pictures import decode_picture
from cropline_models.progress import Progress
from cropline_models.runtime import Session
from cropline_models.training.features import picture_features, showing_count
from cropline_models.training.graph import FEATURES_NAME
from cropline_models.training.trunk import Trunk

PICTURES_A_TASK = 50
WAIT_S = 10


def extract_on_cluster(
    address: str, paths: Sequence[Path], trunk: Trunk, progress: Progress
) -> NDArray[np.float32]:
    """The same table as the trainer makes by itself."""
    count = showing_count(len(paths))
    features = np.empty((len(paths), count, trunk.shapes[FEATURES_NAME][1]), np.float32)
    dask: Any = distributed  # Its client has no annotations.
    try:
        with dask.Client(address, timeout=WAIT_S, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=WAIT_S)
            onnx = client.submit(bytes, trunk.to_bytes(FEATURES_NAME))
            start_by_task = {}
            for start in range(0, len(paths), PICTURES_A_TASK):
                jpegs = [path.read_bytes() for path in paths[start : start + PICTURES_A_TASK]]
                task = client.submit(_extract, onnx, jpegs, trunk.side_px, count, start)
                start_by_task[task] = start
            for done, task in enumerate(dask.as_completed(start_by_task, loop=client.loop), 1):
                start = start_by_task[task]
                features[start : start + PICTURES_A_TASK] = task.result()
                progress("Reading pictures on the cluster", done, len(start_by_task))
    except (OSError, ValueError) as error:
        raise InputError(
            f"the Dask cluster at {address} failed: {error}. Check `dask`, and that it has workers."
        ) from None
    return features


def _extract(
    onnx: bytes, jpegs: list[bytes], side_px: int, count: int, first_seed: int
) -> NDArray[np.float32]:
    session = Session(onnx)
    decoded = (decode_picture(jpeg, 2 * side_px) for jpeg in jpegs)
    return np.array(
        [
            picture_features(session, bgr, side_px, count, seed)
            for seed, bgr in enumerate(decoded, first_seed)
        ]
    )
