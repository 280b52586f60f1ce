import cv2
import numpy as np
import pytest

from cropline_models.locate import Locator, Scene

SCENE = Scene(320, 40, 100, 8, brightness_contrast=40, colour_contrast=12)  # 2 px a millimetre.
ORANGE = (30, 130, 240)


def belt(*discs, level=70):
    bgr = np.full((300, 640, 3), level, np.uint8)
    for x, y, radius in discs:
        cv2.circle(bgr, (x, y), radius, ORANGE, -1)
    return bgr


def look(locator, bgr, travel_mm):
    blobs = locator.find(bgr)
    locator.learn(travel_mm)
    return blobs


@pytest.mark.parametrize("apart_px", [90, 130])
def test_two_fruit_abreast_give_no_crop(apart_px):
    locator, bgr = Locator(SCENE, belt()), belt((300, 90, 45), (300, 90 + apart_px, 45))
    (blob,) = locator.find(bgr)
    assert locator.crop(bgr, *blob[:2]) is None


def test_items_are_found_with_their_ends_and_a_speck_is_not():
    blobs = Locator(SCENE, belt()).find(belt((20, 150, 60), (300, 150, 60), (500, 150, 8)))
    assert [(blob.left_cut, blob.right_cut) for blob in blobs] == [(True, False), (False, False)]
    assert blobs[1][:2] == pytest.approx((120, 180), abs=2.5)


def test_the_crop_is_the_tight_box():
    locator, bgr = Locator(SCENE, belt()), belt((301, 143, 61))
    (blob,) = locator.find(bgr)
    assert locator.crop(bgr, *blob[:2]).shape[:2] == pytest.approx((122, 122), abs=2)


def test_an_item_cut_by_the_side_of_the_picture_gives_no_crop():
    locator, bgr = Locator(SCENE, belt()), belt((300, 20, 60))
    (blob,) = locator.find(bgr)
    assert locator.crop(bgr, *blob[:2]) is None


def test_two_touching_fruit_have_a_waist_and_a_patchy_one_has_none():
    locator, patchy = Locator(SCENE, belt()), belt((300, 150, 95))
    patchy[80:220, 280:320] = 70
    assert [blob.waisted for blob in locator.find(patchy)] == [False]
    assert [b.waisted for b in locator.find(belt((250, 150, 45), (340, 150, 45)))] == [True]


def test_a_fruit_in_the_first_frame_is_forgotten_once_the_belt_has_run():
    locator = Locator(SCENE, belt((300, 150, 60)))
    assert [len(look(locator, belt(), 50)) for _ in range(7)] == [1] * 5 + [0] * 2


def test_a_fruit_that_stands_is_never_learnt_but_slow_light_is():
    locator = Locator(SCENE, belt())
    assert all(len(look(locator, belt((300, 150, 60)), 0)) == 1 for _ in range(200))
    assert not any(look(locator, belt(level=level), 10) for level in range(70, 170))


@pytest.mark.parametrize("lost_every", [0, 7])
def test_a_full_belt_of_like_fruit_is_never_learnt(lost_every):
    """At half a pitch a frame, some columns of the picture hardly ever change."""
    locator, seen_mm = Locator(SCENE, belt()), 0
    for frame in range(1, 200):
        if lost_every and frame % lost_every > 3:
            continue
        belt_mm = 50 * frame
        discs = [(2 * (belt_mm % 100 + 100 * n), 150, 72) for n in range(-1, 4)]
        look(locator, belt(*discs), belt_mm - seen_mm)
        seen_mm = belt_mm
    assert locator.find(belt()) == []
    assert cv2.absdiff(*locator.backgrounds()).max() < 40
