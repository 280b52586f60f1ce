import cv2
import numpy as np
import pytest

from cropline_models import find_vegetation
from cropline_models.errors import InputError
from cropline_models.ground import GroundView, from_marks, from_mounting

SOILS = {
    "brown": (80, 105, 135),
    "red": (45, 70, 160),
    "grey": (112, 115, 117),
    "straw": (125, 185, 205),
}
LEAVES = {"green": (50, 135, 70), "yellowish": (40, 160, 150), "waxy": (125, 145, 105)}
LIGHTS = {"sun": (1.2, 1.2, 1.2), "shade": (0.36, 0.3, 0.27), "tinted": (0.96, 1.0, 0.96)}


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("leaf", LEAVES)
@pytest.mark.parametrize("soil", SOILS)
def test_15_a_leaf_is_found_on_any_soil_in_any_light(soil, leaf, light):
    truth = cv2.circle(np.zeros((120, 160), np.uint8), (70, 60), 25, 1, -1).astype(bool)
    bgr = np.where(truth[..., None], LEAVES[leaf], SOILS[soil]) * LIGHTS[light]
    noisy = bgr + np.random.default_rng(0).normal(0, 2, bgr.shape)
    mask = find_vegetation(noisy.clip(0, 255).astype(np.uint8))
    assert (mask & truth).sum() > 0.8 * (mask | truth).sum()


def test_a_blade_of_grass_is_kept_and_a_speck_is_not():
    bgr = np.full((121, 161, 3), SOILS["brown"], np.uint8)
    cv2.line(bgr, (10, 10), (60, 100), LEAVES["green"], 2)
    bgr[50:52, 120:122] = LEAVES["green"]
    mask = find_vegetation(bgr)
    assert mask.shape == (121, 161) and mask[15:95].any(axis=1).all() and not mask[:, 100:].any()


def test_what_is_no_colour_picture_is_refused():
    with pytest.raises(InputError, match="uint8 BGR"):
        find_vegetation(np.zeros((8, 8), np.uint8))


def test_real_concrete_is_bare_and_real_leaves_are_green(real_data):
    def shares(pattern):
        return [
            find_vegetation(cv2.imread(str(p)))[96:160, 96:160].mean()
            for p in real_data.glob(pattern)
        ]

    assert max(shares("lemons/empty/*")) < 0.01
    assert np.mean(shares("bean-leaves/test/healthy/*")) > 0.9  # Some show soil there.


def test_a_mounting_and_four_marks_give_the_same_ground():
    # Tilted by 45 degrees from a metre up, the middle of the picture is a metre further on.
    mounted = from_mounting((640, 480), 90, x_mm=200, y_mm=50, height_mm=1000, tilt_deg=45)
    pixels = np.array([[(319.5, 239.5), (-0.5, 239.5), (100, 400), (500, 420), (300, 100)]])
    places = cv2.perspectiveTransform(pixels, mounted)[0]
    assert places[:2].ravel() == pytest.approx([1200, 50, 1200, 50 + 1000 * 2**0.5])
    marked = from_marks(np.hstack([pixels[0], places])[1:].tolist())
    assert cv2.perspectiveTransform(pixels, marked)[0] == pytest.approx(places, abs=0.1)


def test_plants_are_boxes_in_millimetres_and_a_patch_is_cut_into_tiles():
    view = GroundView(
        from_mounting((640, 480), 90, 0, 0, 320, 0), (640, 480), [], 4
    )  # 1 mm a pixel.
    bgr = np.full((480, 640, 3), SOILS["brown"], np.uint8)
    bgr[100:160, 100:140] = LEAVES["green"]
    (plant,) = view.plants(bgr, 20, 200, 0)
    assert plant[:4] == pytest.approx((110, 200, 30, 20), abs=4) and plant.whole
    bgr[:] = LEAVES["green"]
    tiles = view.plants(bgr, 20, 200, 0)
    assert len(tiles) == 16 and sum(tile.whole for tile in tiles) == 8
