import cv2
import numpy as np
import pytest

from cropline_models.crop import to_square
from cropline_models.dataset import choose_good, read_dataset
from cropline_models.errors import InputError
from cropline_models.pictures import list_pictures, read_picture


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_pictures_are_listed_in_natural_order_without_litter(tmp_path):
    touch(tmp_path, "10.JPG", "2.png", "pêche 1.jpeg", "._2.png", ".DS_Store", "Thumbs.db")
    (tmp_path / "folder.jpg").mkdir()
    assert [path.name for path in list_pictures(tmp_path)] == ["2.png", "10.JPG", "pêche 1.jpeg"]


def test_grey_and_16_bit_files_read_as_8_bit_colour(tmp_path, fruit, save):
    picture = fruit()
    deep = save(tmp_path / "deep.png", picture.astype(np.uint16) * 257)
    grey = save(tmp_path / "grey.png", picture[..., 0])
    assert np.array_equal(read_picture(deep), picture)
    assert np.array_equal(read_picture(grey), cv2.merge([picture[..., 0]] * 3))


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_broken_picture_is_named(tmp_path, fruit, save, name, share):
    path = save(tmp_path / name, fruit())
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=name):
        read_picture(path)


def test_real_files_are_read_and_turned_upright(real_data):
    for folder in (real_data / "formats").iterdir():
        assert all(read_picture(path).shape[2] == 3 for path in list_pictures(folder))
    first, *others = map(read_picture, list_pictures(real_data / "formats/exif-orientation"))
    assert [cv2.absdiff(first, other).mean() < 8 for other in others] == [True] * 7


def test_a_large_photograph_does_not_alias():
    stripes = np.zeros((1501, 2999, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.unique(to_square(stripes, 192)).tolist() == [100]


def test_both_layouts_and_links_are_read(tmp_path):
    touch(tmp_path, "data/good/1.jpg", "data/good/a/10.jpg", "data/good/a/9.jpg", "store/x.png")
    touch(tmp_path, "data/README.txt", "data/.cache/1.jpg", "data/__MACOSX/good/._1.jpg")
    (tmp_path / "data/ble\u0301mi").symlink_to(tmp_path / "store")
    items = read_dataset(tmp_path / "data")
    assert [(item.label, item.name, [view.name for view in item.views]) for item in items] == [
        ("bl\u00e9mi", "x.png", ["x.png"]),
        ("good", "1.jpg", ["1.jpg"]),
        ("good", "a", ["9.jpg", "10.jpg"]),
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([], "No such file"),
        (["1.jpg"], "no class folders"),
        (["train/good/1.jpg", "test/good/1.jpg"], "parts, not classes"),
        (["good/lot/item/1.jpg"], "too deep"),
    ],
)
def test_other_layouts_are_refused(tmp_path, files, message):
    touch(tmp_path / "data", *files)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / "data")


def test_good_classes():
    classes = ["HEALTHY", "Sound", "rot", "unripe"]
    assert choose_good(classes) == ("HEALTHY", "Sound")
    assert choose_good(classes, ["Unripe", "Sound"]) == ("Sound", "unripe")
    with pytest.raises(InputError, match=r"--good ripe.*HEALTHY, Sound, rot, unripe"):
        choose_good(classes, ["ripe"])
    with pytest.raises(InputError, match="every class"):
        choose_good(["good", "fresh"])
