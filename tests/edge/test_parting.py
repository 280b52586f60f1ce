"""Touching fruit, and the methods that a station can be told to use."""

import subprocess
import sys
from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import Image, ImageSequence

import rigs
from cropline_edge.core.photo_eye import Shadow
from cropline_edge.core.track import Sighting
from cropline_edge.core.tracker import Tracker
from cropline_edge.sim.conveyor import plant
from cropline_models.errors import InputError
from cropline_models.locate import Locator, Scene
from cropline_models.segmentation.catalogue import STATION_METHODS

ONE_CAMERA = {"camera": rigs.table()["camera"][:1], "camera.*.segmentation": "watershed"}
ORANGE, GREEN = (30, 130, 240), (60, 180, 120)


def belt(*discs, level=70):
    """2 px a millimetre."""
    bgr = np.full((300, 640, 3), level, np.uint8)
    for x, y, radius, *colour in discs:
        cv2.circle(bgr, (x, y), radius, colour or ORANGE, -1)
    return bgr


def locator(method="watershed", level=70):
    return Locator(Scene(320, 40, 100, 8, 40, 12, method), belt(level=level))


def touching(run):
    pairs = pairwise(run.plant.fruit)
    near = [
        p for p in pairs if p[1].middle_mm - p[0].middle_mm < sum(f.length_mm for f in p) / 2 + 1
    ]
    return {fruit for pair in near for fruit in pair}


@pytest.fixture
def crowded(monkeypatch):
    monkeypatch.setattr(plant, "TOUCHING_SHARE", 0.4)


@pytest.mark.parametrize("finder", [{}, rigs.NO_EYE], ids=["photo-eye", "vision"])
def test_touching_fruit_get_a_record_and_a_verdict_each(tmp_path, demo_model, crowded, finder):
    changes = ONE_CAMERA | finder | {"camera.*.views": 3}
    run = rigs.simulate(tmp_path, demo_model, changes, items=30, faults=["touching"])
    counts = [run.summary[key] for key in ("records", "doubles", "uninspected", "misrouted")]
    assert counts == [30, 0, 0, 0] and not run.summary["alarms"]
    assert sum(record["parted"] for record in run.records) == len(touching(run)) > 10
    assert {(f.good, run.landed[f]) for f in touching(run)} == {(True, "end"), (False, "reject")}


@pytest.mark.parametrize(
    "finder",
    [{}, rigs.NO_EYE, {"photo_eye.0.position_mm": 250}],
    ids=["photo-eye", "vision", "photo-eye-at-the-camera"],
)
def test_parting_never_inflates_the_count_or_hits_a_neighbour(
    tmp_path, demo_model, crowded, finder
):
    changes = ONE_CAMERA | finder | {"items.min_length_mm": 35}
    faults = ["touching", "flicker", "eye-bounce", "stall"]
    run = rigs.simulate(tmp_path, demo_model, changes, items=40, faults=faults)
    assert [run.summary[key] for key in ("misrouted", "unrecorded", "phantoms")] == [0, 0, 0]
    assert all(len(run.plant.fruit_of(r)) == 1 or r["double"] for r in run.records)
    assert 35 <= run.summary["records"] <= 40


def test_fruit_with_no_neck_between_them_stay_a_double(tmp_path, demo_model, crowded):
    class Boxes(rigs.RenderedProduce):
        def sprite(self, *arguments):
            return super().sprite(*arguments)._replace(mask=None)

    run = rigs.simulate(
        tmp_path, demo_model, ONE_CAMERA, items=20, faults=["touching"], produce=Boxes(0)
    )
    assert run.summary["doubles"] > 2 and run.summary["misrouted"] == 0
    assert {run.landed[fruit] for fruit in touching(run)} == {"reject"}


def pair(neck_mm=60):
    return Sighting(0, 120, waisted=True, parts=(Sighting(0, neck_mm), Sighting(neck_mm, 120)))


def tracks_after(sightings, glints_mm=(), belt_mm=200):
    tracker = Tracker(rigs.config().items, frame_mm=10, part_by_mm=300)
    tracker.shadowed(Shadow(0, 120, False, list(glints_mm)), 130)
    for sighting in sightings:
        tracker.sighted([sighting], belt_mm)
    return [(track.head_mm, track.tail_mm, track.double) for track in tracker.tracks]


def test_two_frames_must_agree_and_the_photo_eye_places_the_neck():
    assert tracks_after([pair(), pair()]) == [(0, 60, False), (60, 120, False)]
    assert tracks_after([pair(), pair()], [57]) == [(0, 57, False), (57, 120, False)]
    whole = [(0, 120, True)]
    assert tracks_after([], [57]) == whole
    assert tracks_after([pair()]) == whole
    assert tracks_after([pair(50), pair(70)]) == whole
    assert tracks_after([pair(30), pair(30)]) == whole  # Too short for a fruit.
    assert tracks_after([pair(), pair()], belt_mm=301) == whole  # Its jet may be on.


def test_unequal_fruit_are_parted_at_their_neck_and_cropped_without_each_other():
    finder, bgr = locator(), belt((200, 150, 90), (333, 150, 45, *GREEN), (436, 150, 60))
    (blob,) = finder.find(bgr)
    ends_mm = [mm for part in blob.parts for mm in part[:2]]
    assert ends_mm == pytest.approx([55, 144.5, 144.5, 188.5, 188.5, 248], abs=2.5)
    crop = finder.crop(bgr, *blob.parts[1][:2])
    assert crop.shape[:2] == pytest.approx((90, 88), abs=5)
    assert (crop == ORANGE).all(axis=2).mean() < 0.02
    alone = finder.alone(bgr, finder.box(bgr, *blob.parts[1][:2]), np.s_[:, :])
    assert (alone == ORANGE).all(axis=2).sum() < 200 < (alone == GREEN).all(axis=2).sum()


def test_what_only_looks_like_two_fruit_is_not_parted():
    banded = belt((300, 150, 98))
    banded[:, 295:305] = 70
    staggered = belt((300, 100, 60), (375, 195, 60))
    pressed = belt((270, 150, 70), (360, 150, 70))
    stalked = cv2.line(belt((300, 150, 60)), (300, 150), (460, 150), GREEN, 14)
    for bgr in banded, staggered, pressed, stalked:
        (blob,) = locator().find(bgr)
        assert len(blob.parts) < 2


@pytest.mark.parametrize("method", STATION_METHODS)
@pytest.mark.parametrize("level", [30, 225])
def test_a_stations_method_finds_a_dull_fruit_by_a_bright_one_and_nothing_in_noise(method, level):
    noise = np.random.default_rng(0).normal(0, 4, (300, 640, 3))

    def filmed(*discs):
        return (belt(*discs, level=level) + noise).clip(0, 255).astype(np.uint8)

    finder = locator(method, level)
    assert finder.find(filmed()) == []
    bgr = filmed((150, 150, 60), (450, 150, 60, level - 25, level - 25, level + 30))
    blobs = finder.find(bgr)
    assert [mm for b in blobs for mm in b[:2]] == pytest.approx([45, 105, 195, 255], abs=3)
    assert finder.crop(bgr, *blobs[0][:2]).shape[:2] == pytest.approx((121, 121), abs=3)


def test_nothing_on_a_real_belt_is_parted(real_data):
    with Image.open(real_data / "conveyor.gif") as gif:
        frames = [np.array(f.convert("RGB"))[..., ::-1].copy() for f in ImageSequence.Iterator(gif)]
    finder = Locator(Scene(600, 70, 240, 8, 40, 12, "watershed"), frames[0])
    blobs = [blob for frame in frames for blob in finder.find(frame)]
    assert len(blobs) > 100 and max(len(blob.parts) for blob in blobs) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"camera.0.segmentation": "grabcut"}, r"camera\[1\].segmentation: .* too long. .*otsu"),
        ({"camera.0.segmentation": "otzu"}, "Did you mean otsu"),
        ({"camera.0.segmentation": "watershed"}, "camera 'left' .* every camera"),
        (ONE_CAMERA | {"items.min_gap_mm": 20}, "too wide"),
        (
            {"rig": "stand", "camera.0.segmentation": "otsu", "camera.0.background": None},
            "empty stand",
        ),
        ({"rig": "sprayer", "camera.0.segmentation": "otsu"}, "segmentation"),
    ],
)
def test_check_refuses_with_the_reason(changes, message):
    with pytest.raises(InputError, match=message):
        rigs.config(changes)


def test_a_station_loads_none_of_scikit():
    script = """
import sys, numpy as np, cropline_edge.station.run
from cropline_models.locate import Locator, Scene
from cropline_models.segmentation.catalogue import STATION_METHODS
belt, fruit = np.zeros((2, 90, 160, 3), np.uint8)
fruit[20:70, 40:90] = 200
for name in STATION_METHODS:
    Locator(Scene(160, 40, 90, 8, 40, 12, name), belt).find(fruit)
assert not {"skimage", "sklearn", "scipy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
