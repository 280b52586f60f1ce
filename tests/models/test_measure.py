"""Size, shape, colour and blemishes, against a ray tracer, scikit-image and plain geometry."""

import json
import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pytest import approx
from skimage import color
from skimage.measure import regionprops

from cropline_models.errors import InputError
from cropline_models.masks import read_mask
from cropline_models.measure.colour import colour_of
from cropline_models.measure.files import Bench
from cropline_models.measure.gauge import Gauge, Shot
from cropline_models.measure.names import FIGURES
from cropline_models.measure.outline import find_outline
from cropline_models.measure.pixels import depths
from cropline_models.measure.pose import Pose
from cropline_models.measure.shape import shape_of
from cropline_models.measure.stems import without_stems
from cropline_models.measure.view import Settings, label_picture
from studio import SEPAL_GREEN, Camera, Fruit, on_a_stand, photograph, towards, unit

STAND, SMALL = Pose(0.4, 300), {"size_px": (260, 260), "rays_a_pixel": 1}
ORANGE, BROWN, CORK = (0, 140, 255), (20, 40, 70), (85, 130, 160)
GREEN = 40, 140, 60


@pytest.fixture
def measure(tmp_path):
    def run(*pictures, pose=None, **options):
        paths = [tmp_path / f"{n}.bmp" for n in range(len(pictures))]
        for path, bgr in zip(paths, pictures, strict=True):
            cv2.imwrite(str(path), bgr)
        result = Bench(pose or Pose(1), Settings(), **options).measure(paths)
        return SimpleNamespace(shape=result.shape, **result.figures)

    return run


def disc(radius_px=100, colour=ORANGE, behind=245, size_px=(400, 300), middle_px=None):
    bgr = np.full((*size_px[::-1], 3), behind, np.uint8)
    x, y = middle_px or (size_px[0] // 2, size_px[1] // 2)
    rows, columns = np.ogrid[: size_px[1], : size_px[0]]
    bgr[(columns - x) ** 2 + (rows - y) ** 2 <= radius_px**2] = colour
    return bgr


@pytest.mark.parametrize("diameter_mm", [40, 70, 100])
def test_size_allows_for_height_and_place_and_not_for_a_stem_or_a_shadow(measure, diameter_mm):
    above = Camera((0, 0, 400), up=(0, 1, 0), mm_per_px=0.5, size_px=(480, 320), rays_a_pixel=1)
    fruit = Fruit(diameter_mm, stem=towards(170))
    bgr = photograph(
        fruit, above, middle=(45, 10, diameter_mm / 2), backdrop=(230, 230, 230), floor=True
    )
    found = measure(bgr, pose=Pose(0.5, 400, lift=1))
    assert found.diameter_mm == approx(diameter_mm, abs=0.5)
    assert found.length_mm == approx(diameter_mm, abs=1)
    assert found.volume_ml == approx(math.pi / 6 * diameter_mm**3 / 1000, rel=0.03)
    assert (found.spot_count, found.shape) == (0, "round")
    # A cap of 70°, less the angle at which the lens sees its rim.
    assert 0.25 < found.surface_seen < (1 - math.cos(math.radians(70))) / 2


@pytest.mark.parametrize("belt", [(40, 80, 150), (235, 235, 235), (30, 30, 30), (60, 130, 80)])
@pytest.mark.parametrize("skin", [(190, 40, 35), (140, 180, 60), (70, 35, 60)])
def test_a_shadow_on_a_known_belt_does_not_inflate_size(belt, skin):
    above = Camera((0, 0, 400), up=(0, 1, 0), **SMALL)
    bgr, empty = (
        photograph(Fruit(70, skin), above, middle=(x_mm, 0, 35), backdrop=belt, floor=True)
        for x_mm in (0, 500)
    )
    view = Gauge(Settings()).view(bgr, Shot(bgr, empty, Pose(0.4, 400, 0, 1, (129.5, 129.5))))
    assert view.figures["diameter_mm"] == approx(70, abs=0.5)


@pytest.mark.parametrize("views", [4, 7])
def test_defect_area_is_that_on_the_curved_skin(measure, views):
    blemishes = (towards(45, 20), 150), (towards(200, -15), 400)
    found = measure(*on_a_stand(Fruit(80, blemishes=blemishes), views, camera=SMALL), pose=STAND)
    assert (found.spot_count, found.spot_area_mm2) == (2, approx(550, rel=0.08))
    assert found.largest_spot_mm2 == approx(400, rel=0.08)
    assert 0.8 < found.surface_seen < 0.93
    assert found.diseased_share == approx(550 / (found.surface_seen * math.pi * 80**2), rel=0.08)


def test_specks_too_many_to_match_still_count_once(measure):
    places = [towards(n * 18 + up, up) for n in range(20) for up in (-36, -18, 0, 18, 36)]
    blemishes = [(place, 10) for place in places[1:]] + [(places[0], 50)]
    found = measure(*on_a_stand(Fruit(80, blemishes=blemishes), 6, camera=SMALL), pose=STAND)
    assert (found.spot_count, found.spot_area_mm2) == (approx(100, abs=5), approx(1040, rel=0.15))
    assert found.largest_spot_mm2 == approx(50, rel=0.15)


def test_rot_too_large_for_any_view_is_pieced_together(measure):
    pictures = on_a_stand(Fruit(70, blemishes=((towards(30), 3000),)), 4, camera=SMALL)
    found = measure(*pictures, pose=STAND)
    assert (found.spot_count, found.spot_area_mm2) == (1, approx(3000, rel=0.15))


@pytest.mark.parametrize("axis", [(0, 0, 1), (0, 0, -1), (0, 1, 0)])
def test_18_a_blemish_in_three_views_counts_once_and_the_calyx_not_at_all(measure, axis):
    # In the first view the calyx faces the camera. The stem end comes round in the fifth.
    place = unit(np.cross(axis, (1, 0, 0)))
    fruit = Fruit(70, blemishes=((place, 60),), stem=towards(180))
    pictures = on_a_stand(fruit, 8, axis=axis, camera=SMALL)
    alone = [measure(bgr, pose=STAND).spot_area_mm2 for bgr in pictures]
    assert alone[0] == 0 and all(area > 45 for area in alone[5:])
    found = measure(*pictures, pose=STAND)
    assert (found.spot_count, found.spot_area_mm2) == (1, approx(60, rel=0.15))


def test_18_green_sepals_are_no_defect_but_a_dark_patch_of_their_size_is(measure):
    (bgr,) = on_a_stand(Fruit(70, stem=towards(190), calyx=SEPAL_GREEN), 1, camera=SMALL)
    assert measure(bgr, pose=STAND).spot_count == 0
    assert label_picture(bgr)[130, 145] == 3
    opposite = (towards(0), 110), (towards(180), 110)
    pictures = on_a_stand(Fruit(70, blemishes=opposite), 4, camera=SMALL)
    assert measure(*pictures, pose=STAND).spot_count == 2


def tomato(*places_px, core=CORK, rim=(40, 65, 105), skin=(30, 60, 210)):
    bgr = disc(colour=skin)
    for place_px in places_px:
        cv2.circle(cv2.circle(bgr, place_px, 20, rim, -1), place_px, 17, core, -1)
    return bgr


@pytest.mark.parametrize(
    ("look", "spots"),
    [
        ({}, 0),
        ({"core": BROWN}, 1),  # Rot.
        ({"core": (170, 185, 190)}, 1),  # Mould on rot.
        ({"skin": (60, 200, 190)}, 1),  # A bull's-eye rot, browner than the skin.
    ],
)
def test_18_a_stem_scar_is_no_defect_but_rot_of_its_size_is(measure, look, spots):
    bgr = tomato((220, 140), **look)
    assert measure(bgr).spot_count == spots
    assert label_picture(bgr)[140, 239] == 3 - spots


@pytest.mark.parametrize("aside_deg", [0, 6, 12])
def test_18_glare_does_not_make_a_scar_of_rot(measure, aside_deg):
    fruit = Fruit(70, (190, 40, 35), ((towards(aside_deg, 9), 250),))
    found = measure(*on_a_stand(fruit, 1, camera=SMALL), pose=STAND)
    assert found.spot_area_mm2 == approx(250, rel=0.15)


def test_18_a_fruit_has_one_scar_and_rot_opposite_it_counts(measure):
    scarred, plain = tomato((200, 150)), tomato()
    assert measure(tomato((170, 150), (235, 150))).spot_count == 1
    assert measure(scarred, scarred, plain, plain).spot_count == 1
    assert measure(scarred, tomato((200, 150), core=BROWN)).spot_count == 1
    # From the side, its core may not show.
    assert measure(scarred, tomato((250, 150), core=BROWN), turn_deg=30).spot_count == 0


def test_18_a_masks_model_says_what_is_defect_and_what_is_stem_end(measure):
    def segment(bgr):
        labels = (bgr[..., 0] < 200).astype(np.uint8)
        labels[(bgr == (0, 150, 255)).all(axis=2)] = 2
        labels[(bgr == BROWN).all(axis=2)] = 3
        return labels

    bgr = disc()
    cv2.circle(bgr, (200, 150), 12, BROWN, -1)
    cv2.circle(bgr, (200, 180), 8, (0, 150, 255), -1)  # Too faint for a threshold.
    found = measure(bgr, model=SimpleNamespace(segment=segment))
    assert found.diameter_mm == approx(200, abs=0.3)
    assert (found.spot_count, found.spot_area_mm2) == (1, approx(210, rel=0.1))


@pytest.mark.parametrize("stretch", [(1, 1, 1.3), (1.3, 1, 1), (1, 1, 0.75)])
def test_volume_of_long_and_flattened_fruit(measure, stretch):
    found = measure(*on_a_stand(Fruit(60, stretch=stretch), 4, camera=SMALL), pose=STAND)
    assert found.volume_ml == approx(113.1 * math.prod(stretch), rel=0.03)
    assert found.length_mm == approx(60 * max(stretch), abs=0.8)


@pytest.mark.parametrize(
    ("colour", "behind"),
    [(ORANGE, 0), (255, 20), (0, 255), (150, 110), ((190, 235, 245), 250), ((50, 20, 45), 20)],
)
def test_an_item_is_found_on_any_plain_background(measure, colour, behind):
    noise = np.random.default_rng(0).normal(0, 3, (300, 400, 3))
    found = measure((disc(100, colour, behind) + noise).clip(0, 255).astype(np.uint8))
    assert (found.diameter_mm, found.spot_count) == (approx(200, abs=0.3), 0)
    assert found.circularity > 0.99


@pytest.mark.parametrize(
    ("colour", "behind"),
    [((50, 110, 80), 240), ((60, 100, 130), (70, 130, 50)), ((30, 25, 120), (70, 120, 170))],
)
def test_a_hard_shadow_is_neither_size_nor_blemish(measure, colour, behind):
    bgr = disc(100, 0.45 * np.array(behind), behind, middle_px=(235, 170))
    bgr[disc(100, 1, 0) > 0] = disc(100, colour)[disc(100, 1, 0) > 0]
    found = measure(bgr)
    assert (found.diameter_mm, found.spot_count) == (approx(200, abs=0.5), 0)


def test_a_belt_between_rails_is_not_the_item(measure):
    bgr = disc(40, (45, 25, 50), (160, 80, 30))
    bgr[:45] = bgr[-45:] = 190
    assert measure(bgr).diameter_mm == approx(80, abs=0.3)


def test_a_pit_in_rough_ground_is_no_item(measure):
    grain = cv2.resize(np.random.default_rng(0).normal(150, 14, (100, 134)), (400, 300))
    bgr = cv2.circle(np.dstack([grain.astype(np.uint8)] * 3), (200, 150), 14, (80, 80, 80), -1)
    with pytest.raises(InputError, match="nothing that stands out"):
        measure(bgr)


def test_a_long_fruit_is_round_and_may_not_run_off_the_picture(measure):
    def potato(x_px):
        return cv2.ellipse(disc(0), (x_px, 150), (150, 60), 35, 0, 360, (90, 150, 190), -1)

    assert measure(potato(200)).volume_ml == approx(4 / 3 * math.pi * 150 * 60**2 / 1000, rel=0.03)
    with pytest.raises(InputError, match="cuts the item off"):
        measure(potato(110))


def swept(radii_px, colour, sag_px=0):
    """What a ball covers as it moves across the picture and changes size."""
    bgr = np.full((900, 1200, 3), 245, np.uint8)
    for along in np.linspace(-1, 1, 300):
        radius_px = np.interp(along, np.linspace(-1, 1, len(radii_px)), radii_px)
        reach_px = 500 - max(radii_px) * 2
        middle_px = 600 + reach_px * along, 450 + 3 * sag_px * (along**2 - 0.5)
        cv2.circle(bgr, np.int32(middle_px), round(3 * radius_px), colour, -1)
    return cv2.resize(bgr, (400, 300), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize(
    ("radii_px", "colour", "sag_px", "shape"),
    [
        ((30, 30), GREEN, 0, "round"),  # A cucumber.
        ((8, 26, 30, 30, 26, 8), (60, 205, 230), 60, "round"),  # A banana.
        ((72, 58, 44, 36), (60, 175, 150), 0, "round"),  # A pear.
        ((1, 18, 28, 28, 18, 1), GREEN, 0, "flat"),  # A willow leaf.
        ((1, 45, 60, 45, 1), GREEN, 0, "flat"),
    ],
)
def test_long_and_blunt_things_are_fruit(measure, radii_px, colour, sag_px, shape):
    found = measure(swept(radii_px, colour, sag_px))
    assert (found.shape, found.spot_count) == (shape, 0)


@pytest.mark.parametrize(("radius_px", "apart_px"), [(80, 156), (80, 130), (50, 122)])
def test_fruit_that_touch_are_refused(measure, radius_px, apart_px):
    bgr = cv2.circle(disc(80, middle_px=(120, 150)), (120 + apart_px, 150), radius_px, ORANGE, -1)
    for flat in (None, False):
        with pytest.raises(InputError, match="items that touch"):
            measure(bgr, flat=flat)
    assert measure(bgr, flat=True).length_mm == approx(80 + apart_px + radius_px, abs=2)


def test_a_fruit_with_a_flat_foot_is_whole_in_a_tight_crop(measure):
    assert measure(disc()[50:236, 100:301]).max_diameter_mm == approx(200, abs=2)


@pytest.mark.parametrize(
    ("skin", "patch", "radius_px", "counts"),
    [
        ((35, 40, 190), (200, 205, 200), 15, True),  # White mould, brighter than the skin.
        ((30, 190, 220), (115, 175, 205), 45, True),  # Russet, hardly darker.
        ((35, 40, 190), (245, 245, 250), 15, False),  # Glare.
        ((40, 110, 200), (110, 195, 200), 45, False),  # Ground colour in a blush.
    ],
)
def test_faded_skin_is_a_blemish_unless_it_is_glare_or_ground_colour(
    measure, skin, patch, radius_px, counts
):
    found = measure(cv2.circle(disc(100, skin), (200, 150), radius_px, patch, -1))
    assert found.spot_area_mm2 == approx(counts * math.pi * radius_px**2, rel=0.1)


@pytest.mark.parametrize(
    ("colour", "radius_px"), [((200, 205, 200), 12), ((90, 130, 165), 18), ((150, 150, 150), 45)]
)
def test_a_pale_mark_on_dark_fruit_counts_but_its_glare_does_not(measure, colour, radius_px):
    rows, columns = np.ogrid[:300, :400]
    glare = 160 * np.exp(-((columns - 160) ** 2 + (rows - 105) ** 2) / 200)
    bgr = (disc(100, (45, 25, 50)) + glare[..., None]).clip(0, 255).astype(np.uint8)
    assert measure(bgr).spot_count == 0
    found = measure(cv2.circle(bgr, (210, 160), radius_px, colour, -1))
    assert (found.spot_count, found.spot_area_mm2) == (1, approx(math.pi * radius_px**2, rel=0.1))


def test_brown_rot_is_found_where_it_runs_into_shade(measure):
    bgr = cv2.circle(disc(100, (60, 180, 150)), (200, 185), 28, (30, 55, 95), -1)
    shade = 1 - 0.55 * np.exp(-np.square((np.arange(300) - 205) / 25))
    bgr = np.where(disc(100, 1, 0), bgr * shade[:, None, None], bgr).astype(np.uint8)
    assert measure(bgr).spot_area_mm2 == approx(math.pi * 28**2, rel=0.25)


@pytest.mark.parametrize("radius_px", [40, 1200])
def test_a_12_megapixel_photo(measure, radius_px):
    bgr = cv2.circle(np.full((3000, 4000, 3), 200, np.uint8), (1700, 1400), radius_px, ORANGE, -1)
    assert measure(bgr).area_mm2 == approx(np.count_nonzero(bgr[..., 0] == 0), rel=0.003)


def test_a_leaf_on_a_sheet_of_paper_with_a_spot_and_its_halo(measure):
    bgr = np.full((450, 600, 3), (40, 60, 90), np.uint8)
    bgr[40:410, 50:550] = 245
    cv2.ellipse(bgr, (300, 220), (160, 60), 30, 0, 360, GREEN, -1)
    cv2.circle(bgr, (300, 220), 20, (40, 190, 180), -1)
    cv2.circle(bgr, (300, 220), 12, (30, 70, 120), -1)
    found = measure(bgr, pose=Pose(0.5))
    assert (found.shape, found.spot_count, hasattr(found, "volume_ml")) == ("flat", 1, False)
    assert (found.length_mm, found.width_mm) == approx((160, 60), abs=1.2)
    assert found.spot_area_mm2 == approx(math.pi * 6**2, rel=0.05)
    assert found.halo_area_mm2 == approx(math.pi * (10**2 - 6**2), rel=0.1)
    assert found.diseased_share == approx(6**2 / (80 * 30), rel=0.06)


def test_the_descriptors_of_a_rectangle_follow_their_definitions():
    diagonal = math.hypot(300, 100)
    expected = {
        "diameter_mm": math.sqrt(4 * 30_000 / math.pi),
        "max_diameter_mm": diagonal,
        "length_mm": 300,
        "width_mm": 100,
        "area_mm2": 30_000,
        "perimeter_mm": 800,
        "circularity": 4 * math.pi * 30_000 / 800**2,
        "rectangularity": 1,
        "aspect_ratio": 1 / 3,
        "smooth_factor": 296 * 96 / (299 * 99),
        "perimeter_to_diameter": 800 / diagonal,
        "perimeter_to_length_width": 2,
        "narrow_factor": diagonal / 300,
        "convexity": 1,
        "perimeter_convexity": 1,
        "eccentricity": math.sqrt(8 / 9),
        "irregularity": 100 / diagonal,
    }
    assert shape_of(np.ones((100, 300), bool)) == approx(expected, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_size_and_shape_agree_with_scikit_image(seed):
    rng, around = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, 200)
    radii = 80 + sum(
        rng.uniform(0, 9) * np.cos(n * around + rng.uniform(0, 6)) for n in range(2, 8)
    )
    points = np.column_stack([256 + 1.6 * radii * np.cos(around), 128 + radii * np.sin(around)])
    mask = cv2.fillPoly(np.zeros((256, 512), np.uint8), [points.astype(np.int32)], (1,))
    ours, (theirs,) = shape_of(mask), regionprops(mask)
    names = "area_mm2 diameter_mm max_diameter_mm perimeter_mm convexity eccentricity"
    others = (
        "area equivalent_diameter_area feret_diameter_max perimeter_crofton solidity eccentricity"
    )
    assert [ours[n] for n in names.split()] == approx([theirs[n] for n in others.split()], rel=0.01)


def test_colour_figures():
    bgr, mask = np.full((20, 40, 3), (30, 150, 240), np.uint8), np.ones((20, 40), np.uint8)
    found, rgb = colour_of(bgr, mask), bgr[:1, :1, ::-1]
    lab = [found[name] for name in ("lightness", "a_star", "b_star")]
    assert lab == approx(color.rgb2lab(rgb).ravel(), abs=0.1)
    x, y, z = color.rgb2xyz(rgb).ravel() / (0.95047, 1, 1.08883)
    hunter_l, hunter_a, hunter_b = 100 * y**0.5, 172.3 * (x - y) / y**0.5, 67.2 * (y - z) / y**0.5
    assert found["citrus_colour_index"] == approx(1000 * hunter_a / (hunter_l * hunter_b), rel=0.01)

    bgr[:, :10], bgr[:, 10:] = (30, 30, 190), (60, 180, 90)
    found, greys = colour_of(bgr, mask), cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    assert (found["red_share"], found["green_share"]) == approx((0.25, 0.75))
    assert found["colour_deviation"] == approx(greys.std())
    assert (found["colour_skewness"], found["colour_kurtosis"]) == approx((-2 / 3**0.5, 7 / 3))
    assert found["colour_entropy"] == approx(0.8113, abs=1e-4)


@pytest.mark.parametrize("flat", [False, True])
def test_no_picture_makes_a_gauge_fail(flat):
    rng, gauge, measured = np.random.default_rng(1), Gauge(Settings(flat)), []
    for n in range(150):
        rows, columns = rng.integers(1, 200 if n % 3 else 30, 2)
        empty = np.full((rows, columns, 3), rng.integers(0, 256, 3), np.uint8)
        bgr = empty.copy()
        for _ in range(rng.integers(1, 6)):
            middle = rng.integers(0, (columns, rows)).tolist()
            axes = rng.integers(0, (columns // 3 + 1, rows // 3 + 1)).tolist()
            cv2.ellipse(bgr, middle, axes, n, 0, 360, rng.integers(0, 256, 3).tolist(), n % 4 - 1)
        pose = Pose(0.5, 100, lift=1, centre_px=(n % 150, -50), turn_deg=n * 50, rolled_mm=n)
        if view := gauge.view(bgr, Shot(bgr, empty if n % 2 else None, pose)):
            measured.append(view)
            assert all(map(math.isfinite, gauge.item(measured[-(n % 4 + 1) :]).values()))
    assert len(measured) > 20


def test_the_command_gives_a_line_an_item_and_names_what_it_cannot_measure(cropline, tmp_path):
    (tmp_path / "views").mkdir()
    pictures = {"one.png": disc(), "views/1.png": disc(), "views/2.png": disc()}
    pictures |= {"blank.png": disc(0), "cut.png": disc(middle_px=(30, 150))}
    for name, bgr in pictures.items():
        cv2.imwrite(str(tmp_path / name), bgr)
    (tmp_path / "empty.jpg").touch()
    names = ["one.png", "blank.png", "cut.png", "empty.jpg", "views"]
    done = cropline("measure", *names, "--mm-per-px", 0.25, "--json", cwd=tmp_path, status=2)
    one, views = map(json.loads, done.stdout.splitlines())
    assert (one["item"], one["diameter_mm"], views["views"]) == ("one.png", approx(50, abs=0.1), 2)
    assert one.keys() == {"item", "views", "shape", *FIGURES}
    assert [line.split()[1] for line in done.stderr.splitlines()] == names[1:4]
    table = cropline("measure", "views", "--mm-per-px", 0.25, cwd=tmp_path).stdout
    assert "50.0 mm" in table and "views, as 2 views of one item" in table


def test_real_lemons_also_when_overexposed(real_data):
    for path in sorted(real_data.glob("lemons-on-stand/images/*/3.jpg")):
        drawn = read_mask(path.parents[2] / "masks" / path.parent.name / "3.png") > 0
        peel = depths(drawn.view(np.uint8)) > 5.5  # The reference is drawn this far outside it.
        ours = without_stems(find_outline(cv2.imread(str(path)))).mask > 0
        assert (ours & peel).sum() / (ours | peel).sum() > 0.93, path


def test_18_the_stem_of_a_real_lemon_is_no_defect(real_data):
    views = sorted(real_data.glob("lemons-on-stand/images/lemon03/*"))
    assert Bench(Pose(0.25), Settings()).measure(views).figures["spot_count"] == 0


def test_18_the_scar_of_a_real_tomato_is_no_defect(real_data):
    view = real_data / "tomatoes/train/fresh/tomato06-t29/2.jpg"  # The scar is 140 mm².
    assert Bench(Pose(0.3), Settings()).measure([view]).figures["spot_area_mm2"] < 25


def test_the_manual_explains_every_figure(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/measuring.md").read_text()
    assert [name for name in FIGURES if f"`{name}`" not in manual] == []
