"""Measuring on a running station, held against the simulator's truth."""

from random import Random

import numpy as np
import pytest
from pytest import approx

from cropline_edge.sim import rendered
from cropline_edge.sim.rendered import RenderedProduce
from cropline_edge.station.any_green import AnyGreen
from cropline_edge.station.lane_picture import lane_picture, lens_centre_px
from cropline_models.errors import InputError
from cropline_models.fusion import Prediction
from rigs import MEASURING, config, ejector, simulate, table

CAMERA = table()["camera"][0]
WIDE = {"items.min_length_mm": 40, "items.max_length_mm": 100, "model.view_ms": 2}
RING = [
    CAMERA | {"name": way, "source": way, "direction": way}
    for way in ("right", "left", "up", "down")
]
ROLLERS = [CAMERA | {"views": 5, "fps": 60}]
STAND = {"rig": "stand", "stand.stop_early": False}
CAP_DEG = 14


class Capped(RenderedProduce):
    def kind(self, number):
        return "rot", False


def capped_skin(name, label):
    """One round blemish, whose share of the ball is known."""
    rows, columns = np.radians(np.mgrid[-180:180, -90:90])
    skin = np.full((360, 180, 3), Random(name).choice(rendered.SKINS_BGR), np.uint8)
    skin[np.cos(rows) * np.cos(columns) > np.cos(np.radians(CAP_DEG))] = 25, 45, 80
    return skin


@pytest.mark.parametrize(
    "changes",
    [
        WIDE | {"camera": RING, "camera.*.field_mm": 300, "measure.distance_mm": 400},
        WIDE | {"camera": ROLLERS},
        WIDE | {"camera": ROLLERS, "measure.roll": 1.5},
        STAND,
        STAND | {"camera.0.background": None, "camera.0.tilt_deg": 15},
    ],
    ids=["ring", "rollers", "known roll", "stand", "tilted and without a background"],
)
def test_18_size_and_one_blemish_on_every_rig(tmp_path, demo_model, monkeypatch, changes):
    monkeypatch.setattr(rendered, "_skin_of", capped_skin)
    monkeypatch.setattr(demo_model, "classify", lambda _: Prediction("good", 0.0, "rot"))
    items = 2 if "rig" in changes else 6
    run = simulate(tmp_path, demo_model, MEASURING | changes, items=items, produce=Capped(0))
    assert len(run.records) == items and run.summary["diameter_error_mm"] <= 0.5
    for record, fruit in zip(run.records, run.plant.fruit, strict=True):
        figures = record["measures"]
        true_mm2 = np.pi * fruit.length_mm**2 * (1 - np.cos(np.radians(CAP_DEG))) / 2
        assert figures["diameter_mm"] == approx(fruit.length_mm, abs=0.5)
        assert (figures["spot_count"], figures["spot_area_mm2"]) == (1, approx(true_mm2, rel=0.15))
        assert 0.6 < figures["surface_seen"] < 0.95


def test_two_lanes_off_the_middle_of_the_picture(tmp_path, demo_model):
    camera = CAMERA | {"direction": "down", "size_px": [640, 600], "region_px": [80, 0, 560, 560]}
    lanes = {"belt.lanes": 2, "photo_eye": None, "ejector": [ejector(17), ejector(18, lane=2)]}
    run = simulate(tmp_path, demo_model, MEASURING | lanes | {"camera": [camera]}, items=8)
    assert run.summary["diameter_error_mm"] <= 0.5
    assert all(record["measures"]["aspect_ratio"] > 0.985 for record in run.records)


def test_a_sprayer_measures_its_plants(tmp_path):
    run = simulate(tmp_path, AnyGreen(), {"rig": "sprayer", "measure": {}}, items=6)
    sizes_mm = [r["measures"]["diameter_mm"] for r in run.records if r.get("measures")]
    assert len(sizes_mm) >= 5 and run.summary["hit"] == 1
    true_mm = [plant.length_mm for plant in run.plant.fruit]
    assert min(true_mm) / 2 < min(sizes_mm) and max(sizes_mm) < 1.1 * max(true_mm)


@pytest.mark.parametrize("direction", ["right", "left", "up", "down"])
def test_the_lens_centre_follows_a_lanes_picture(direction):
    changes = {"camera.0.direction": direction, "camera.0.region_px": [100, 20, 500, 400]}
    camera, frame = config(changes).camera[0], np.zeros((481, 641, 3), np.uint8)
    frame[240, 320] = 255
    index = int(direction in ("right", "left"))
    ((row, column),) = np.argwhere(lane_picture(frame, camera, index, 2)[..., 0])
    assert lens_centre_px(frame, camera, index, 2) == (column, row)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"measure.distance_mm": None}, "distance_mm is missing"),
        ({"measure.distance_mm": 50}, "in millimetres"),
        (MEASURING | {"rig": "stand", "camera.0.field_mm": None}, "calibrate scale"),
    ],
)
def test_measuring_without_a_known_geometry_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        config(changes)
