"""Each method, on a case worked out here or against a library."""

import cv2
import numpy as np
import pytest
from scipy import ndimage, stats
from skimage import filters, graph
from skimage import segmentation as sk
from sklearn.cluster import KMeans

from cropline_models.errors import InputError
from cropline_models.segmentation import edges, graphs, hierarchy, pixel_classes, regions
from cropline_models.segmentation.backdrop import backdrop_from_border, median_frame
from cropline_models.segmentation.catalogue import CATALOGUE, method_named
from cropline_models.segmentation.labelling import labeller
from cropline_models.segmentation.subject import UNIT, Subject

RED, GREEN, ROT = (40, 50, 205), (40, 170, 90), (25, 40, 60)


def iou(found, truth):
    return (found & truth).sum() / (found | truth).sum()


def noisy(picture, sigma=3):
    noise = np.random.default_rng(0).normal(0, sigma, picture.shape)
    return (picture + noise).clip(0, 255).astype(np.uint8)


def subject_of(contrast):
    """A grey picture on black, whose brightness is its contrast."""
    black = np.full((*np.shape(contrast), 3), (0, 128, 128), np.uint8)
    picture = black.copy()
    picture[..., 0] = contrast
    return Subject(picture, black, (UNIT,) * 3)


def blocks(*levels, side=12):
    return np.repeat([levels], side, axis=1).repeat(side, axis=0).astype(np.uint8)


def same_partition(first, second):
    pairs = set(zip(np.ravel(first).tolist(), np.ravel(second).tolist(), strict=True))
    return len(pairs) == len(np.unique(first)) == len(np.unique(second))


@pytest.mark.parametrize("level", [15, 235], ids=["dark", "light"])
@pytest.mark.parametrize("name", CATALOGUE)
def test_every_method_finds_a_fruit_and_its_rot_on_light_and_dark(name, level):
    truth = cv2.circle(np.zeros((90, 120), np.uint8), (64, 44), 32, 1, -1)
    cv2.circle(truth, (70, 44), 9, 2, -1)
    bgr = noisy(np.array([(level,) * 3, GREEN, ROT])[truth])
    labels, draw = labeller(name)(bgr)
    assert iou(labels > 0, truth > 0) > 0.85 and draw().dtype == np.uint8
    assert name == "vegetation" or iou(labels == 2, truth == 2) > 0.6


@pytest.mark.parametrize("name", CATALOGUE)
def test_an_empty_scene_or_a_tiny_picture_gives_nothing(name):
    for bgr in noisy(np.full((24, 32, 3), 120)), np.zeros((1, 1, 3), np.uint8):
        labels = labeller(name)(bgr).labels
        assert labels.shape == bgr.shape[:2] and not labels.any()


@pytest.mark.parametrize("name", ["otsu", "k-means", "canny", "watershed"])
@pytest.mark.parametrize("look", ["glare", "blush", "dim"])
def test_rot_is_the_only_defect_on_shiny_blushed_or_dim_fruit(name, look):
    truth = cv2.circle(np.zeros((180, 240), np.uint8), (120, 90), 80, 1, -1)
    cv2.circle(truth, (120, 120), 14, 2, -1)
    y, x = np.indices(truth.shape)[..., None]
    skin, rot = {
        "glare": (
            np.add((30, 110, 60), 110 * np.exp(-((x - 110) ** 2 + (y - 55) ** 2) / 500)),
            ROT,
        ),
        "blush": (np.add((30, 120, 210), (x - 120) * np.array([0, 0.6, 0])), ROT),
        "dim": ((45, 65, 70), (12, 14, 15)),
    }[look]
    bgr = noisy(np.choose(truth[..., None], [(240,) * 3, skin, rot]))
    assert iou(labeller(name)(bgr).labels == 2, truth == 2) > 0.8


def test_a_large_photo_gets_a_smooth_mask_of_its_own_size():
    truth = cv2.circle(np.zeros((1500, 2001), np.uint8), (900, 700), 500, 1, -1)
    labels = labeller("otsu")(np.array([(230,) * 3, RED], np.uint8)[truth]).labels
    assert iou(labels == 1, truth == 1) > 0.995


def test_background_difference_ignores_what_the_empty_scene_holds():
    empty = np.full((60, 120, 3), 90, np.uint8)
    empty[:12] = GREEN
    frames = [empty.copy() for _ in range(3)]
    for n, frame in enumerate(frames):
        frame[25:50, 5 + 40 * n : 30 + 40 * n] = RED
    assert (median_frame(frames) == empty).all()
    labels = labeller("background", empty)(frames[1]).labels
    assert labels.sum() == labels[25:50, 45:70].sum() == 625


def test_the_backdrop_follows_dark_corners_and_not_a_fruit_on_the_border():
    y, x = np.mgrid[-1:1:96j, -1:1:128j]
    lit = np.dstack([230 - 45 * (x * x + y * y), *[np.full_like(x, 128)] * 2]).astype(np.uint8)
    picture = cv2.circle(lit.copy(), (110, 48), 30, (90, 200, 90), -1)
    assert cv2.absdiff(backdrop_from_border(picture), lit).max() < 10


def test_otsu_is_scikit_images():
    contrast = noisy(blocks(40, 60, 150, 190), 15)
    assert subject_of(contrast).threshold == filters.threshold_otsu(contrast)
    assert (pixel_classes.otsu(subject_of(blocks(40, 60, 150, 190))) == blocks(0, 0, 1, 1)).all()


def test_kapur_maximises_the_sum_of_entropies():
    # Cutting four even levels in the middle gives 2 ln 2, and anywhere else ln 3.
    assert pixel_classes.kapur_threshold(np.array([5, 5, 5, 5])) == 1
    counts = np.random.default_rng(1).integers(1, 90, 40)
    sums = [stats.entropy(counts[: n + 1]) + stats.entropy(counts[n + 1 :]) for n in range(39)]
    assert pixel_classes.kapur_threshold(counts) == np.argmax(sums)


def test_the_adaptive_threshold_follows_a_slope_that_defeats_otsu():
    truth = np.zeros((40, 200), bool)
    truth[10:30, 20:40] = truth[10:30, 110:130] = True
    subject = subject_of(np.arange(200) // 2 + 70 * truth)
    assert iou(pixel_classes.adaptive(subject)[:, :150], truth[:, :150]) == 1
    assert iou(pixel_classes.otsu(subject)[:, :150], truth[:, :150]) < 0.6


def test_the_colour_index_takes_no_shadow_for_an_item():
    bgr = np.full((60, 120, 3), (190, 200, 200), np.uint8)
    bgr[20:45, 20:45], bgr[20:45, 70:95] = GREEN, (76, 80, 80)
    assert labeller("otsu")(bgr).labels[30, [30, 80]].tolist() == [1, 1]
    assert labeller("colour-index")(bgr).labels[30, [30, 80]].tolist() == [1, 0]


@pytest.mark.parametrize("method", [pixel_classes.k_means, pixel_classes.fuzzy_c_means])
def test_clusters_are_scikit_learns(method):
    subject = subject_of(noisy(blocks(10, 90, 150, 230)))
    expected = KMeans(4, random_state=0).fit_predict(subject.flat.reshape(-1, 3))
    assert same_partition(method(subject), expected)


def test_fuzzy_memberships_and_centres():
    # At distances 1 and 3, the memberships are as 1 to 1/9.
    shares = pixel_classes.memberships(np.array([[1.0], [0.0]]), np.array([[0.0], [4.0]]))
    assert shares.T.ravel() == pytest.approx([0.9, 0.1, 1, 0], abs=1e-9)
    # A point half-way belongs half to each, so it weighs a quarter: the centre is 25 / 2.25.
    points = np.array([[0.0], [0], [100], [200], [200]])
    centres = pixel_classes.fuzzy_centres(points, np.array([[50.0], [150.0]]))
    assert centres.ravel() == pytest.approx([11.1, 188.9], abs=0.2)


def test_sobel_is_scipys():
    subject = subject_of(noisy(cv2.circle(np.zeros((40, 40)), (20, 20), 12, 120, -1), 8))
    smooth = cv2.GaussianBlur(subject.flat, (5, 5), 0)[..., 0].astype(float)
    expected = np.hypot(*(ndimage.sobel(smooth, axis, mode="mirror") for axis in (0, 1)))
    found = edges.sobel(subject)
    assert np.corrcoef(found[found < 255], expected[found < 255])[0, 1] > 0.999


def test_canny_draws_one_thin_line_at_a_step_and_none_at_a_faint_one():
    lines = edges.canny(subject_of(blocks(0, 4, 200)))
    assert np.flatnonzero(lines.any(axis=0)).tolist() in ([23], [24])


def test_a_fuzzy_edge_is_half_an_edge_where_both_rules_hold_alike():
    answers = edges._fuzzy_answers()
    assert answers[[0, 64, 255]] == pytest.approx([0, 127.5, 255], abs=1)
    assert (np.diff(answers.astype(int)) >= 0).all()
    row = edges.fuzzy_edges(subject_of(blocks(0, 4, 200)))[6]
    assert row[5] == 0 < row[12] < 128 < row[24]


def test_the_watershed_parts_touching_fruit_as_scikit_image_does():
    mask = np.zeros((100, 160), np.uint8)
    markers = np.zeros(mask.shape, int)
    for number, (x, radius) in enumerate([(50, 40), (114, 26)], 1):
        cv2.circle(mask, (x, 50), radius, 1, -1)
        markers[50, x] = number
    expected = sk.watershed(-ndimage.distance_transform_edt(mask), markers, mask=mask)
    found = regions.watershed(subject_of(200 * mask))
    assert all(iou(found == found[50, x], expected == expected[50, x]) > 0.9 for x in (50, 114))


def test_one_of_two_touching_fruit_is_no_defect_of_the_other():
    bgr = np.full((100, 160, 3), 230, np.uint8)
    cv2.circle(cv2.circle(bgr, (50, 50), 40, RED, -1), (114, 50), 26, GREEN, -1)
    assert labeller("watershed")(bgr).labels.max() == 1


def test_a_region_grows_as_far_as_its_colour_and_no_further_than_it_is_connected():
    grown = regions.region_growing(subject_of(blocks(0, 4, 200, 0)))
    assert same_partition(grown, blocks(1, 1, 2, 3))


def test_split_quarters_only_what_is_not_uniform_and_merge_joins_what_is_alike():
    picture = np.zeros((64, 64, 3), np.uint8)
    picture[:16, :16] = 100
    squares = regions.quadtree(picture, 1)
    assert sorted(np.bincount(squares.ravel())) == [256] * 4 + [1024] * 3
    assert same_partition(regions.merged(squares, picture, 10), picture[..., 0])
    # Each step is within the limit, but the means of the merged halves are not.
    stairs = regions.merged(blocks(0, 1, 2, 3), blocks(0, 8, 17, 25), 10)
    assert same_partition(stairs, blocks(0, 0, 1, 1))


@pytest.mark.parametrize("method", [graphs.grabcut, graphs.random_walker])
def test_a_seeded_method_gives_an_unsure_band_to_the_side_that_it_resembles(method):
    subject = subject_of(noisy(blocks(0, 0, 0, 0, 130, 160, 160), 2))
    subject.__dict__["threshold"] = 120  # So that the fifth block is neither kind of seed.
    assert not regions.seeds(subject)[:, 50:58].any()
    assert same_partition(method(subject), blocks(0, 0, 0, 0, 1, 1, 1))


@pytest.mark.parametrize("method", [graphs.normalised_cut, graphs.region_adjacency])
def test_no_region_of_a_graph_method_crosses_an_edge(method):
    truth = blocks(0, 200, 100, side=40)
    labels = method(subject_of(truth))
    assert all(len(np.unique(truth[labels == label])) == 1 for label in np.unique(labels))
    assert len(np.unique(labels)) < 20


def test_the_adjacency_graph_is_scikit_images():
    subject = subject_of(noisy(blocks(0, 200, 100, side=20), 9))
    labels, ours = graphs._superpixels(subject)
    theirs = graph.rag_mean_color(subject.flat, labels, connectivity=1)
    assert {frozenset(edge) for edge in ours.edges} == {frozenset(edge) for edge in theirs.edges}
    assert all(ours[a][b]["weight"] == pytest.approx(w) for a, b, w in theirs.edges(data="weight"))


def test_divide_and_link_divides_at_the_greatest_step_first():
    row = np.array([[0, 1, 50, 52, 62, 63]])[..., None]
    levels = hierarchy.levels_of(row, [40, 8, 1.5])
    assert levels[:, 0].tolist() == [[0, 0, 1, 1, 1, 1], [0, 0, 1, 1, 2, 2], [0, 0, 1, 2, 3, 3]]
    assert hierarchy.boundary_of(levels).tolist() == [[0, 255, 85, 170, 0, 0]]


def test_divide_and_link_closes_a_boundary_at_the_weakest_link():
    # Only the top edge divides. Cutting it alone would leave all four joined, round the bottom.
    square = np.array([[0, 30], [5, 22]])[..., None]
    assert same_partition(hierarchy.levels_of(square, [25])[0], [[0, 1], [0, 1]])


def test_each_level_refines_the_one_before():
    picture = np.random.default_rng(0).integers(0, 255, (12, 12, 3))
    levels = hierarchy.levels_of(picture, [300, 200, 100])
    assert 0 < levels[0].max() < levels[1].max() < levels[2].max()
    assert all(same_partition(levels[n + 1], levels[n] * 1000 + levels[n + 1]) for n in (0, 1))


def test_names_may_be_spelt_in_the_usual_ways():
    spellings = ["KMeans", "normalized_cut", "Color Index", "split-merge", "background-difference"]
    names = ["k-means", "normalised-cut", "colour-index", "split-and-merge", "background"]
    assert list(map(method_named, spellings)) == names
    with pytest.raises(InputError, match="Did you mean canny"):
        method_named("cany")
