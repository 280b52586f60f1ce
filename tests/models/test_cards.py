"""Field case 19: a card gives a good fit with its residual, or a refusal."""

import json

import cv2
import numpy as np
import pytest

from cropline_models.errors import InputError
from cropline_models.measure.cards import from_colour_card, from_grey_card
from cropline_models.measure.colour import lab_of
from studio import colour_card, developed, linear

WARM_CAMERA = np.array([[0.9, 0.1, 0], [0.05, 0.7, 0.05], [0, 0.08, 0.45]], np.float32)
SKINS = linear([(235, 150, 30), (190, 40, 35), (140, 180, 60)])


def filmed(light, shade=1.0):
    return developed(light * np.atleast_3d(shade) @ WARM_CAMERA.T)


def worst_error(matrix, camera=WARM_CAMERA):
    return np.linalg.norm(lab_of(SKINS @ camera.T @ matrix.T) - lab_of(SKINS), axis=1).max()


def shadow(rows, columns, share):
    shade = np.ones((480, 640), np.float32)
    shade[rows, columns] = share
    return cv2.GaussianBlur(shade, (0, 0), 3)


@pytest.mark.parametrize("turn_deg", [0, 25, 90, 190])
def test_a_colour_card_any_way_round_undoes_the_cameras_cast(turn_deg):
    matrix, residual = from_colour_card(filmed(colour_card(turn_deg=turn_deg)))
    assert residual < 1 and worst_error(matrix) < 1.5 < 15 < worst_error(np.eye(3))


@pytest.mark.parametrize("share", [0.25, 0.5, 0.8])
@pytest.mark.parametrize(
    "where",
    [np.s_[:, :320], np.s_[:, :215], np.s_[290:, :], np.s_[60:420, 80:560], np.s_[:200, 400:]],
)
def test_19_a_card_in_shadow(where, share):
    try:
        matrix, residual = from_colour_card(filmed(colour_card(), shadow(*where, share)))
    except InputError as refusal:
        assert "shadow" in str(refusal)
    else:
        assert residual <= 5 and worst_error(matrix) < (10 if share == 0.8 else 3)


@pytest.mark.parametrize(
    ("middle_px", "fits"),
    [
        ((100, 240), True),
        ((320, 45), True),
        ((40, 240), False),
        ((320, 480), False),
        ((-200, 0), False),
    ],
)
def test_19_a_card_that_is_cut_off(middle_px, fits):
    bgr = filmed(colour_card(middle_px))
    if fits:
        assert worst_error(from_colour_card(bgr).matrix) < 1.5
    else:
        with pytest.raises(InputError, match="Show all"):
            from_colour_card(bgr)


def test_19_a_grey_card():
    tint = np.float32([1.2, 1, 0.7])
    light = np.full((480, 640, 3), 0.18, np.float32) * tint
    matrix, residual = from_grey_card(developed(light))
    assert residual < 1 and worst_error(matrix, np.diag(tint)) < 1
    half = shadow(slice(None), slice(320), 0.6)[..., None]
    faults = {"shadow": half, "too dark": 0.3, "overexposed": 6, "not grey": (0.2, 0.5, 2)}
    for word, fault in faults.items():
        with pytest.raises(InputError, match=word):
            from_grey_card(developed(light * fault))


def test_the_command_corrects_a_fruit_beside_the_card(cropline, tmp_path):
    light = colour_card((190, 240))
    cv2.circle(light, (510, 240), 70, SKINS[0].tolist(), -1)
    cv2.imwrite(str(path := tmp_path / "both.png"), filmed(light))
    done = cropline("measure", path, "--mm-per-px", 0.5, "--colour-card", path, "--json")
    found = json.loads(done.stdout)
    assert found["diameter_mm"] == pytest.approx(70, abs=0.5) and found["card_delta_e"] < 1
    lab = [found[name] for name in ("lightness", "a_star", "b_star")]
    assert lab == pytest.approx(lab_of(SKINS[0]), abs=1.5)
