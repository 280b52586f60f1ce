"""Trains a candidate with the one trainer, and tests it against the running model.

The server runs this as a process of its own, so pages stay quick and the memory is given back.
"""

import contextlib
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from cropline_cloud_sync.server import tables as t
from cropline_cloud_sync.server.database import Row
from cropline_cloud_sync.server.home import Home
from cropline_cloud_sync.server.learning.comparison import Scores, rates
from cropline_cloud_sync.server.learning.material import Material, gather
from cropline_cloud_sync.server.rollout import set_model
from cropline_cloud_sync.server.storage import model_key
from cropline_models.dataset import Item
from cropline_models.errors import InputError
from cropline_models.fusion import fuse
from cropline_models.loading import parse_model
from cropline_models.model import Model
from cropline_models.pictures import read_picture
from cropline_models.progress import Progress, quiet
from cropline_models.training import train
from cropline_models.training.backbone import choose_weights
from cropline_models.training.features import Extract, extract_features

DOWNLOADS_AT_ONCE = 8
TELL_EVERY_S = 0.5


def retrain(home: Home, model_id: int, progress: Progress = quiet) -> None:
    """Take a queued model to `ready`, `not-better` or `failed`, unless another process has."""
    m, told_at_s = t.models.c, 0.0

    def save(**values: object) -> None:
        with home.engine.begin() as db:
            set_model(db, model_id, **values)

    def tell(stage: str, done: int, total: int) -> None:
        nonlocal told_at_s
        progress(stage, done, total)
        if time.monotonic() - told_at_s > TELL_EVERY_S:
            told_at_s = time.monotonic()
            save(detail=f"{stage}, {done / total:.0%}")

    with home.lock("retrain"), tempfile.TemporaryDirectory() as scratch:
        with home.engine.begin() as db:
            claim = t.models.update().where(m.id == model_id, m.state == "queued")
            crop_id = db.scalar(claim.values(state="training").returning(m.crop_id))
        if crop_id is None:
            return
        try:
            onnx, sha256, scores = _train_and_test(home, crop_id, Path(scratch), tell)
            home.storage.write(model_key(sha256), onnx)
        except (InputError, OSError) as error:
            save(state="failed", detail=str(error))
            return
        except BaseException as error:
            save(state="failed", detail=f"training stopped: {error!r}")
            raise
        found = {"sha256": sha256, "size_bytes": len(onnx), "scores": scores.model_dump()}
        save(state="ready" if scores.better else "not-better", detail="", **found)


def _train_and_test(
    home: Home, crop_id: int, scratch: Path, progress: Progress
) -> tuple[bytes, str, Scores]:
    with home.engine.connect() as db:
        material = gather(db, crop_id)
        simulated = db.scalar(sa.select(t.crops.c.simulated).where(t.crops.c.id == crop_id))
    profile = material.profile
    training, held_out = (
        _download(home, material, rows, scratch, progress)
        for rows in (material.training, material.held_out)
    )
    extract: Extract = extract_features
    if home.settings.dask:
        from cropline_cloud_sync.server.learning.cluster import extract_on_cluster

        extract = partial(extract_on_cluster, home.settings.dask)
    backbone = home.settings.backbone
    if backbone not in (None, "random"):
        backbone = str(home.folder / backbone)
    output = scratch / "candidate.onnx"
    train(
        training,
        output,
        backbone=partial(choose_weights, backbone, progress, home.settings.deep),
        method="deep" if home.settings.deep else "quick",
        good={item.label for item in training} & set(profile.good),
        views=profile.views,
        k=profile.k,
        demo=bool(simulated),
        progress=progress,
        extract=extract,
        **profile.budget.model_dump(),
    )
    candidate = parse_model(onnx := output.read_bytes())
    if material.has_current_file:
        current = parse_model(home.storage.read(model_key(profile.model)))
        before = _rejections(current, profile.current.threshold, profile.k, held_out, progress)
    else:
        before = [
            row.verdict == "uninspected" or row.score >= profile.current.threshold
            for row in material.held_out
        ]
    threshold = candidate.threshold(profile.views, k=profile.k, **profile.budget.model_dump())
    after = _rejections(candidate, threshold, profile.k, held_out, progress)
    scores = Scores(
        current_sha256=profile.model,
        trained_on=len(training),
        held_out=len(held_out),
        current=rates(before, material.bad, material.weights),
        candidate=rates(after, material.bad, material.weights),
    )
    return onnx, candidate.sha256, scores


def _download(
    home: Home, material: Material, rows: list[Row], scratch: Path, progress: Progress
) -> list[Item]:
    def fetch(row: Row) -> Item:
        keys = material.picture_keys[row.id]
        paths = tuple(scratch / Path(key).name for key in keys)
        for key, path in zip(keys, paths, strict=True):
            path.write_bytes(home.storage.read(key))
        return Item(row.key, row.label, paths)

    items = []
    with ThreadPoolExecutor(DOWNLOADS_AT_ONCE) as pool:
        for item in pool.map(fetch, rows):
            items.append(item)
            progress("Fetching pictures", len(items), len(rows))
    return items


def _rejections(
    model: Model, threshold: float, k: int, items: list[Item], progress: Progress
) -> list[bool]:
    rejected = []
    for item in items:
        views = [model.classify(read_picture(path)) for path in item.views]
        rejected.append(fuse(views, threshold, k).verdict != "pass")
        progress("Testing", len(rejected), len(items))
    return rejected


if __name__ == "__main__":
    os.nice(10)  # The server may share its computer with a station.
    with contextlib.closing(Home(Path(sys.argv[1]))) as opened:
        retrain(opened, int(sys.argv[2]))
