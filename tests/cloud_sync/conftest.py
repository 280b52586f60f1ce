"""Servers, stations and labelled fruit. Whatever a test starts is stopped after it."""

import json
from contextlib import ExitStack, closing

import cv2
import pytest

import cropline_models
from cropline_cloud_sync.server.home import Home
from cropline_edge.sim.rendered import render
from cropline_models.training import train
from cropline_models.training.backbone import random_weights
from fleets import Fruit


@pytest.fixture
def started():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def home(tmp_path, started):
    return started(Home(tmp_path / "server"))


@pytest.fixture
def enrol(cropline, tmp_path):
    """Return a station's [mqtt] table. The accounts go where the `mosquitto` fixture looks."""

    def run(name, url):
        options = "--data", tmp_path / "server", "--mosquitto", tmp_path, "--broker", url
        return json.loads(cropline("enrol", name, *options, "--json").stdout)

    return run


@pytest.fixture
def fruit():
    return Fruit()


def _trained(folder, kinds):
    for label, kind in kinds:
        (folder / label).mkdir()
        for number in range(12):
            picture = render(f"{label} {number}", kind[number % len(kind)], 5 * number - 30, 120)
            cv2.imwrite(str(folder / label / f"{number}.png"), picture.bgr)
    train(folder, folder / "model.onnx", backbone=random_weights(0))
    return folder / "model.onnx"


@pytest.fixture(scope="session")
def weak_path(tmp_path_factory):
    """It was taught that scab is good."""
    return _trained(tmp_path_factory.mktemp("weak"), [("good", ["good", "scab"]), ("rot", ["rot"])])


@pytest.fixture(scope="session")
def better_path(tmp_path_factory):
    kinds = [(name, [name]) for name in ("good", "rot", "scab")]
    return _trained(tmp_path_factory.mktemp("better"), kinds)


@pytest.fixture(scope="session")
def weak(weak_path):
    return cropline_models.load(weak_path)
