import json

import cv2
import numpy as np
import pytest
from pytest import approx
from scipy import ndimage, stats
from skimage import feature, measure

from cropline_models.classical import cleanup, colour, extractor, form, patterns, texture
from cropline_models.classical.extraction import Extractor, Preparation
from cropline_models.classical.features import FEATURES, columns_of, compute, parse_features
from cropline_models.classical.sample import Sample
from cropline_models.errors import InputError

NOISE = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
RED, GREEN = (0, 0, 255), (0, 255, 0)
RGB_RED, RGB_GREEN = 3 * 16, 3 * 4


def whole(picture, space="rgb"):
    picture = np.array(picture, np.uint8)
    bgr = picture if picture.ndim == 3 else np.dstack([picture] * 3)
    return Sample(bgr, np.full(bgr.shape[:2], 255, np.uint8), space)


def filled(histogram):
    return {int(index): approx(float(histogram[index])) for index in np.flatnonzero(histogram)}


def disc(side=128, radius=50, skin=(60, 160, 60), behind=230):
    picture = np.full((side, side, 3), behind, np.uint8)
    return cv2.circle(picture, (side // 2,) * 2, radius, skin, -1)


def test_gch_counts_colours_in_either_space():
    picture = [[RED, RED], [RED, GREEN]]
    assert filled(colour.gch(whole(picture))["colour"]) == {RGB_RED: 0.75, RGB_GREEN: 0.25}
    # From blue, red lies a third of the way round 16 hues and green two thirds.
    assert filled(colour.gch(whole(picture, "hsv"))["colour"]) == {
        5 * 4 + 3: 0.75,
        10 * 4 + 3: 0.25,
    }


def test_ccv_tells_a_patch_from_specks_of_its_colour():
    picture = np.full((40, 40), 90)
    picture[:10] = picture[20:23, 20:23] = 130  # Blurred, only the speck's middle stays over 127.
    figures = colour.ccv(whole(picture))
    assert filled(figures["coherent"]) == {21: (38 * 30 - 1) / 38**2, 42: 38 * 8 / 38**2}
    assert filled(figures["scattered"]) == {42: 1 / 38**2}


def test_ccv_agrees_with_labelling_each_colour():
    blobs = cv2.resize(NOISE[:8, :8], (64, 64))
    palette = cv2.blur(blobs, (3, 3))[1:-1, 1:-1] // 64 @ [1, 4, 16]
    patches = measure.label(palette + 1, connectivity=1)
    large = np.bincount(patches.ravel())[patches] >= 0.01 * 62**2
    expected = np.bincount(palette[large], minlength=64) / 62**2
    assert colour.ccv(whole(blobs))["coherent"] == approx(expected)


def test_bic_parts_border_from_interior():
    figures = colour.bic(whole([[RED] * 4 + [GREEN] * 2] * 3))
    assert filled(figures["interior"]) == {RGB_RED: 0.5}
    assert filled(figures["border"]) == {RGB_RED: 0.25, RGB_GREEN: 0.25}


def test_colour_moments_agree_with_scipy():
    figures, red = colour.colour_moments(whole(NOISE)), NOISE[..., 2].ravel().astype(float)
    found = [figures[f"r_{name}"] for name in ("mean", "deviation", "skew")]
    assert found == approx([red.mean(), red.std(), np.cbrt(stats.moment(red, 3))], rel=1e-4)


def test_lbp_of_a_peak_a_pit_and_a_turn():
    peak = [[1, 1, 1], [1, 9, 1], [1, 1, 1]]
    assert filled(patterns.lbp(whole(peak))["r"]) == {0: 1}
    assert filled(patterns.lbp(whole(10 - np.array(peak)))["r"]) == {35: 1}
    corner = [[9, 9, 1], [1, 5, 1], [1, 1, 1]]  # 00000011 is third, after 0 and 00000001.
    assert filled(patterns.lbp(whole(corner))["r"]) == {2: 1}
    assert patterns.lbp(whole(NOISE))["g"] == approx(patterns.lbp(whole(np.rot90(NOISE)))["g"])


def test_clbp_joins_centre_signs_and_magnitudes():
    # Three neighbours in a row are brighter. The mean gap is 15, which two in a row exceed.
    assert filled(patterns.clbp(whole([[99, 95, 51], [45, 50, 45], [45, 45, 45]]))["r"]) == {132: 1}
    # Two arcs of either kind.
    assert filled(patterns.clbp(whole([[99, 45, 45], [45, 50, 45], [45, 45, 99]]))["r"]) == {199: 1}


def test_unser_and_isadh_of_one_pixel():
    picture = whole([[0, 0, 0], [0, 100, 60], [0, 20, 36]])
    found = {name: np.argmax(bins) for name, bins in patterns.unser(picture).items()}
    assert (found["r_sum"], found["r_diff"]) == ((100 + 36) // 2 // 8, np.sqrt(100 - 36))
    # Across, the half sums are 80 over 28, and the differences 40 over 16.
    found = [np.argmax(bins) for bins in patterns.isadh(picture).values()][:4]
    assert found == [54 // 8, int(np.sqrt(52)), int(np.sqrt(28)), int(np.sqrt(24))]


def test_glcm_agrees_with_scikit_image():
    grey = cv2.blur(np.tile(NOISE[..., 0], (4, 4)), (3, 3))
    matrix = feature.graycomatrix(grey // 4, [1], np.arange(4) * np.pi / 4, 64, True, True)
    figures = texture.glcm(whole(grey))
    for name in ("contrast", "dissimilarity", "homogeneity", "energy", "correlation", "entropy"):
        expected = feature.graycoprops(matrix.mean(axis=3, keepdims=True), name).item()
        assert figures[f"r_{name}"] == approx(expected, rel=0.01)


def test_run_lengths_of_two_rows():
    # Level 1 has runs of 2, 3, 2, 2 and 1, and level 2 has two of 1.
    figures = texture.run_length(whole([[0, 0, 16], [0, 0, 0]]))
    assert {name[2:]: value for name, value in figures.items() if name[0] == "r"} == approx(
        {
            "short_runs": (3 + 3 / 4 + 1 / 9) / 7,
            "long_runs": (3 + 3 * 4 + 9) / 7,
            "runs_a_pixel": 7 / 12,
            "low_levels": (5 + 2 / 4) / 7,
            "high_levels": (5 + 2 * 4) / 7,
            "level_uniformity": (25 + 4) / 49,
            "length_uniformity": (9 + 9 + 1) / 49,
        }
    )


def test_tamura_of_stripes_a_slope_and_noise():
    row, column = np.indices((128, 128))
    stripes = texture.tamura(whole(column // 8 % 2 * 200))
    assert (stripes["contrast"], stripes["directionality"]) == approx((100, 1))
    assert texture.tamura(whole(NOISE))["directionality"] < 0.1
    # On a slope the widest windows differ most, and in noise the narrowest.
    assert texture.tamura(whole(row + column))["coarseness_px"] == approx(32, abs=1)
    assert texture.tamura(whole(NOISE))["coarseness_px"] < 4


def test_hu_agrees_with_scikit_image():
    grey = np.triu(NOISE[:40, :, 0]) // 2
    central = measure.moments_central(grey.T / 255)
    expected = measure.moments_hu(measure.moments_normalized(central))
    roots = form.hu(whole(grey))["moment"]
    assert np.sign(roots) * np.abs(roots) ** [1, 2, 2, 2, 4, 3, 4] == approx(
        expected, rel=1e-6, abs=0
    )


def test_hog_agrees_with_scikit_image():
    expected = feature.hog(NOISE[..., 0], 9, (16, 16), (2, 2), "L2")
    assert form.hog(whole(NOISE[..., 0]))["gradient"] == approx(expected, abs=1e-5)


def test_shape_and_spots_of_a_drawn_leaf():
    picture = cv2.ellipse(disc(256, 0), (128, 128), (100, 50), 30, 0, 360, (60, 160, 60), -1)
    for centre in (100, 110), (160, 150):
        cv2.circle(picture, centre, 10, (20, 40, 80), -1)
    sample = Preparation()(picture)
    assert form.shape(sample)["aspect_ratio"] == approx(0.5, abs=0.02)
    spots = form.spots(sample)
    assert (spots["count"], spots["share"]) == (2, approx(2 * 10**2 / (100 * 50), rel=0.15))
    assert (spots["spot_red_peak"], spots["normal_green_peak"]) == (80, 160)


@pytest.mark.parametrize("name", FEATURES)
def test_nothing_outside_the_mask_counts(name):
    mask = disc(64, 25, (255,) * 3, 0)[..., 0].copy()
    first, second = (
        compute(name, Sample(np.where(mask[..., None], NOISE // 4 + 90, np.uint8(behind)), mask))
        for behind in (0, 255)
    )
    assert len(first) == len(set(columns_of(name)))
    assert first == approx(second, abs=1e-6)


@pytest.mark.parametrize("picture", [NOISE[:1, :1], NOISE[:1], 0 * NOISE, disc(256, 2)])
def test_any_picture_gives_finite_features(picture):
    everything = Extractor(tuple(FEATURES), Preparation("item", tuple(cleanup.CLEAN_UPS)))
    assert np.isfinite(everything(np.ascontiguousarray(picture))).all()


def test_median_agrees_with_scipy():
    assert (cleanup.median(NOISE) == ndimage.median_filter(NOISE, (3, 3, 1), mode="nearest")).all()


def test_equalising_raises_contrast_and_keeps_grey():
    dull = whole(NOISE[..., 0] // 16 + 120).bgr
    after = cleanup.equalise(dull)
    assert after.std() > 1.5 * dull.std() and np.ptp(after, axis=2).max() == 0


def test_top_hat_levels_the_light_and_keeps_a_spot():
    slope = np.tile(np.linspace(60, 180, 128), (128, 1))
    slope[60:66, 60:66] += 40
    after = cleanup.top_hat(whole(slope).bgr)[..., 0].astype(int)
    assert np.ptp(after[:50, :110]) <= 1
    assert after[63, 63] - after[20, 63] == approx(40, abs=1)


def test_hairs_go_and_spots_stay():
    spotted = cv2.circle(disc(128, 99), (90, 30), 2, (20, 20, 20), -1)
    hairy = cv2.line(spotted.copy(), (10, 20), (80, 110), (10, 10, 10), 2)
    cv2.line(hairy, (100, 60), (110, 120), (250, 250, 250), 1)
    assert cv2.absdiff(cleanup.remove_hairs(hairy), spotted).max() <= 8


def test_names_and_stored_descriptions():
    assert parse_features("CLBP + gch-rgb+spots+clbp-hsv") == ("clbp-hsv", "gch-rgb", "spots")
    with pytest.raises(InputError, match=r"no feature 'sift'.*clbp"):
        parse_features("sift")
    original = Extractor(("hu", "lbp-rgb"), Preparation("whole", ("median",)))
    stored = json.loads(json.dumps(original.describe()))
    assert extractor(stored) == original
    for change in {"version": 2}, {"features": "sift"}, {"mask": 3}, {"new": 1}, {"features": 1}:
        with pytest.raises(InputError, match="Upgrade cropline"):
            extractor(stored | change)
