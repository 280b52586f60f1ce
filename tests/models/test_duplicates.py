import cv2
import numpy as np
import pytest

from cropline_models.copies import find_copies
from cropline_models.dataset import read_dataset, read_test_part
from cropline_models.duplicates import duplicate_groups, fingerprint, merge_groups
from cropline_models.errors import InputError
from cropline_models.pictures import list_pictures, read_picture


def photo(seed):
    """The same fruit on the same belt, but for the mottling of its skin."""
    mottle = cv2.resize(np.random.default_rng(seed).normal(0, 6, (24, 24)), (240, 240))
    inside = cv2.circle(np.zeros((240, 240), np.uint8), (120, 120), 110, 1, -1)
    return np.where(inside[..., None], mottle[..., None] + (40, 190, 220), 40).astype(np.uint8)


def jpeg(bgr, quality=80):
    return cv2.imdecode(cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)


def groups_of(pictures):
    return duplicate_groups([fingerprint(picture) for picture in pictures])


COPIES = {
    "exact": lambda bgr: bgr,
    "saved again": lambda bgr: jpeg(bgr, 60),
    "smaller": lambda bgr: jpeg(cv2.resize(bgr, None, fx=0.6, fy=0.6)),
    "larger": lambda bgr: jpeg(cv2.resize(bgr, (640, 480))),
    "turned": lambda bgr: jpeg(np.rot90(bgr)),
    "mirrored": lambda bgr: bgr[:, ::-1],
}


@pytest.mark.parametrize("copy", COPIES.values(), ids=COPIES)
def test_copies_are_found_among_look_alikes(copy):
    originals = [photo(seed) for seed in range(20)]
    assert groups_of([*originals, *map(copy, originals)]) == [*range(20)] * 2


def test_many_versions_of_one_picture_are_one_group():
    assert set(groups_of(jpeg(photo(0), quality) for quality in range(60, 100))) == {0}
    assert groups_of([]) == []


def test_fruit_that_differ_only_in_noise_colour_or_a_spot_stay_apart(fruit):
    assert groups_of([fruit() for _ in range(300)]) == [*range(300)]
    spotted = cv2.circle(photo(0), (100, 100), 5, (20, 40, 80), -1)
    greener = cv2.add(photo(0), (0, 10, -20, 0))
    assert groups_of([photo(0), spotted, greener]) == [0, 1, 2]


@pytest.mark.parametrize(("side_px", "belt"), [(64, 40), (96, 165), (224, 255)])
@pytest.mark.parametrize("noise", [0, 1, 4])
@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_plain_items_in_one_place_stay_apart(tmp_path, save, side_px, belt, noise, suffix):
    random = np.random.default_rng(0)
    for number in range(16):
        disc = np.full((side_px, side_px, 3), float(belt))
        cv2.circle(disc, (side_px // 2,) * 2, side_px * 2 // 5, (40, 180 + 2 * number, 220), -1)
        disc = cv2.convertScaleAbs(disc + random.normal(0, noise, disc.shape))
        save(tmp_path / f"{'test' if number % 4 == 1 else 'train'}/good/{number}.{suffix}", disc)
    save(tmp_path / f"train/good/copy.{suffix}", disc)
    copies = find_copies(read_dataset(tmp_path), read_test_part(tmp_path))
    assert copies.groups == [*range(12), 11]


def test_real_lemons_are_told_from_their_copies(real_data):
    lemons = [read_picture(path) for path in list_pictures(real_data / "lemons/train/good")]
    copies = [copy(lemon) for copy, lemon in zip(COPIES.values(), lemons, strict=False)]
    assert groups_of(lemons + copies) == [*range(len(lemons)), *range(len(copies))]


def test_groupings_merge():
    assert merge_groups([7, 7, 1, 2, 3], [0, 1, 1, 2, 0]) == [0, 0, 0, 3, 0]


def test_copies_never_straddle_a_split(tmp_path, save):
    seeds = {"good/1.png": 1, "good/2.jpg": 1, "good/3.png": 3, "good/4.png": 4}
    for name, seed in (seeds | {"rot/5/a.png": 5, "rot/5/b.png": 4, "rot/6.png": 6}).items():
        save(tmp_path / "train" / name, photo(seed))
    assert read_test_part(tmp_path) == read_test_part(tmp_path / "train") == []
    save(tmp_path / "test/good/7.jpg", photo(3))
    (tmp_path / "test/good/empty.jpg").touch()
    copies = find_copies(read_dataset(tmp_path), read_test_part(tmp_path))
    assert [item.name for item in copies.items] == ["1.png", "2.jpg", "4.png", "6.png", "5"]
    assert copies.groups == [0, 0, 3, 4, 3]
    named = [("3.png", "7.jpg"), ("1.png", "2.jpg"), ("4.png", "b.png")]
    for note, names in zip(copies.notes, named, strict=True):
        assert all(name in note for name in names)


def test_a_large_photograph_of_an_odd_size_matches_its_small_copy(tmp_path, save):
    for side_px in (1025, 2049):
        save(tmp_path / f"good/{side_px}.jpg", cv2.resize(photo(1), (side_px, side_px)))
    save(tmp_path / "good/small.png", photo(1))
    assert find_copies(read_dataset(tmp_path)).groups == [0, 0, 0]


def test_every_unreadable_picture_is_named_at_once(tmp_path, save):
    whole = save(tmp_path / "good/1.jpg", photo(1)).read_bytes()
    (tmp_path / "good/2.jpg").touch()
    (tmp_path / "good/3.jpg").write_bytes(whole[:2000])
    with pytest.raises(InputError, match=r"2\.jpg is empty.*\n.*3\.jpg is empty"):
        find_copies(read_dataset(tmp_path))
