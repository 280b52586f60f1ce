"""Drawn fruit, one small model trained on it, and a quick way to run commands."""

import io
import logging
import subprocess
import sys

import cv2
import numpy as np
import pytest

from cropline_edge.cli import main
from cropline_models.training import heat, train
from cropline_models.training.backbone import random_weights


@pytest.fixture(scope="session")
def cropline(cropline):
    """Run a command in this process, which saves its imports. With `env` it gets its own."""

    def run(*args, status=0, cwd=".", env=None):
        if env:
            return cropline(*args, status=status, cwd=cwd, env=env)
        out, err = io.StringIO(), io.StringIO()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.chdir(cwd)
            patch.setattr(sys, "argv", ["cropline", *map(str, args)])
            patch.setattr(sys, "stdout", out)
            patch.setattr(sys, "stderr", err)
            patch.setattr(logging.root, "handlers", [])  # So that `main` logs to standard error.
            main()
        assert ended.value.code == status, err.getvalue()
        return subprocess.CompletedProcess(args, status, out.getvalue(), err.getvalue())

    return run


@pytest.fixture
def rough_heat_map(monkeypatch):
    """Learning the map is most of a small training, and changes no score."""
    monkeypatch.setattr(heat, "_SHOWINGS", 4)


def draw_fruit(random, defect=None, skin=(40, 190, 220)):
    picture = np.full((96, 96, 3), 40, np.uint8)
    cv2.circle(picture, (48, 48), 46, (np.array(skin) * random.uniform(0.9, 1.1)).tolist(), -1)
    if defect == "rot":
        cv2.circle(picture, random.integers(34, 62, 2).tolist(), 15, (20, 40, 80), -1)
    if defect == "scab":
        for centre in random.integers(22, 74, (25, 2)).tolist():
            cv2.circle(picture, centre, 2, (30, 30, 30), -1)
    return np.clip(picture + random.normal(0, 4, picture.shape), 0, 255).astype(np.uint8)


@pytest.fixture(scope="session")
def chance():
    return np.random.default_rng(1)


@pytest.fixture(autouse=True)
def same_fruit_in_any_order(chance):
    chance.bit_generator.state = np.random.default_rng(1).bit_generator.state
    yield
    chance.bit_generator.state = np.random.default_rng(1).bit_generator.state


@pytest.fixture(scope="session")
def fruit(chance):
    return lambda defect=None, **look: draw_fruit(chance, defect, **look)


@pytest.fixture(scope="session")
def save():
    def write(path, picture):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(path.suffix.lower(), picture)[1].tobytes())
        return path

    return write


@pytest.fixture(scope="session")
def make_data(tmp_path_factory, save):
    """Write `count` pictures for each class, given as {folder name: how it is drawn}."""

    def make(looks, count, seed=0):
        folder, random = tmp_path_factory.mktemp("data"), np.random.default_rng(seed)
        for label, look in looks.items():
            for number in range(count):
                save(folder / label / f"{number}.png", draw_fruit(random, **look))
        return folder

    return make


@pytest.fixture(scope="session")
def three_classes():
    return {"Good": {}, "rot": {"defect": "rot"}, "scab": {"defect": "scab"}}


@pytest.fixture(scope="session")
def data(make_data, three_classes):
    return make_data(three_classes, 14)


@pytest.fixture(scope="session")
def model_path(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "fruit.onnx"
    train(data, path, backbone=random_weights(0))
    return path


@pytest.fixture(scope="session")
def spotted(fruit):
    """A fruit with one round blemish, and its mask."""

    def draw(centre, radius_px, colour=(20, 40, 80)):
        picture, mask = fruit(), np.zeros((96, 96), np.uint8)
        cv2.circle(mask, (48, 48), 46, 1, -1)
        if radius_px:
            cv2.circle(picture, centre, radius_px, colour, -1)
            cv2.circle(mask, centre, radius_px, 2, -1)
        return picture, mask

    return draw
