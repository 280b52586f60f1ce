import pytest

from cropline_models.dataset import choose_good, find_parts, read_dataset
from cropline_models.errors import InputError
from cropline_models.inspection import find_views
from cropline_models.pictures import list_pictures


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_pictures_are_listed_in_natural_order_without_litter(tmp_path):
    touch(tmp_path, "10.JPG", "2.png", "pêche 1.jpeg", "._2.png", ".DS_Store", "Thumbs.db")
    (tmp_path / "folder.jpg").mkdir()
    assert [path.name for path in list_pictures(tmp_path)] == ["2.png", "10.JPG", "pêche 1.jpeg"]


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
        (["test/good/1.jpg"], "none to train on"),
        (["good/1.jpg", "bad/1.jpg", "test/good/1.jpg"], "lies among the classes"),
        (["good/lot/item/1.jpg"], "too deep"),
        (
            ["ok/1.jpg", "rot/1.jpg", "val/ok/2.jpg", "val/rot/2.jpg"],
            "val/ok is named like a class",
        ),
        (["monday/Good/1.jpg", "monday/rot/1.jpg"], "monday/Good is named like a class"),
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


@pytest.mark.parametrize(
    ("train", "val", "test"),
    [
        ("train", "val", "test"),
        ("Training", "Validation", "Testing"),
        ("TRAIN", "valid", "holdout"),
        ("training_set", "dev set", "test-data"),
        ("lemons_train", "lemons_val", "lemons_test"),
        ("train2024", "val2024", "test2024"),
    ],
)
def test_a_split_folder_never_trains_on_its_test_part(tmp_path, train, val, test):
    touch(tmp_path, f"{train}/good/1.jpg", f"{train}/rot/2.jpg", f"{val}/Good/3.jpg", "notes/a.png")
    assert find_parts(tmp_path, "test") == [tmp_path / val]
    assert find_parts(tmp_path, "train") == [tmp_path / train]
    touch(tmp_path, f"{test}/good/4.jpg")
    assert [(item.label, item.name) for item in read_dataset(tmp_path)] == [
        ("good", "1.jpg"),
        ("good", "3.jpg"),
        ("rot", "2.jpg"),
    ]
    assert [item.name for item in read_dataset(tmp_path, "test")] == ["4.jpg"]
    assert [item.name for item in read_dataset(tmp_path, "calibrate")] == ["3.jpg"]


def test_a_split_inside_each_class(tmp_path):
    touch(tmp_path, "good/train/1.jpg", "good/train/2.jpg", "good/test/3.jpg")
    assert [item.name for item in read_dataset(tmp_path)] == ["1.jpg", "2.jpg"]
    assert [item.name for item in read_dataset(tmp_path, "test")] == ["3.jpg"]


def test_classes_and_items_may_be_named_like_parts(tmp_path):
    touch(tmp_path, "valid/test1/1.jpg", "valid/test2/1.jpg", "not_valid/1.jpg")
    assert [(item.label, item.name) for item in read_dataset(tmp_path)] == [
        ("not_valid", "1.jpg"),
        ("valid", "test1"),
        ("valid", "test2"),
    ]


def test_results_left_among_the_pictures_are_no_items(cropline, model_path, tmp_path, fruit, save):
    pictures = [save(tmp_path / name, fruit()) for name in ("good/1.jpg", "rot/a/1.jpg")]
    before = read_dataset(tmp_path)
    cropline("inspect", model_path, *pictures, "--annotate", tmp_path / "drawn")
    for output in tmp_path, tmp_path / "masks":
        cropline("segment", tmp_path, "-o", output)
    assert len(list(tmp_path.rglob("*.png"))) == 4
    assert read_dataset(tmp_path) == before
    assert find_views(tmp_path / "rot/a") == pictures[1:]


@pytest.mark.parametrize("layout", ["data/{0}", "{0}/{0}", "seg_train/seg_train/{0}"])
def test_a_folder_unpacked_into_one_of_its_own_name(tmp_path, layout):
    touch(
        tmp_path / "data", *(f"{layout.format(c)}/{n}.jpg" for c in ("good", "rot") for n in "12")
    )
    assert [item.label for item in read_dataset(tmp_path / "data")] == ["good"] * 2 + ["rot"] * 2


def test_grades_and_items_may_both_be_numbered(tmp_path):
    touch(tmp_path, *(f"{grade}/{item}/top.jpg" for grade in "123" for item in "123"))
    assert len(read_dataset(tmp_path)) == 9


def test_a_class_on_an_unplugged_drive_is_missed(tmp_path):
    touch(tmp_path, "good/1.jpg", "scab/1.jpg")
    (tmp_path / "rot").symlink_to(tmp_path / "usb/rot")
    with pytest.raises(InputError, match="rot is a link to"):
        read_dataset(tmp_path)
