import json

import cv2
import numpy as np
import pytest
from PIL import Image

import cropline_models
from cropline_models.errors import InputError
from cropline_models.masked_data import read_masked
from cropline_models.masks import (
    DEFECT,
    STEM_END,
    diseased_share,
    enlarge_labels,
    mask_scores,
    overlaps,
    read_mask,
)
from cropline_models.training import segmenter, train
from cropline_models.training.backbone import random_weights


@pytest.fixture(scope="module")
def with_stem(spotted):
    random = np.random.default_rng(0)

    def draw(radius_px):
        picture, mask = spotted(random.integers(40, 62, 2).tolist(), radius_px)
        cv2.circle(picture, (24, 30), 6, (40, 130, 30), -1)
        return picture, cv2.circle(mask, (24, 30), 6, STEM_END, -1)

    return draw


@pytest.fixture(scope="module")
def trained(with_stem, save, tmp_path_factory):
    """Every picture has a defect, so clean parts must stand in for good items."""
    data = tmp_path_factory.mktemp("masked")
    for part, count in ("train", 9), ("test", 4):
        for number in range(count):
            picture, mask = with_stem(5 + number)
            save(data / part / f"images/é {number}.JPG", picture)
            save(data / part / f"masks/é {number}.png", mask)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segmenter, "_SHOWINGS", 72)
        patch.setattr(segmenter, "_STEPS", 600)
        train(data, data / "m.onnx", backbone=random_weights(0), method="masks")
    return data


def test_item_defect_and_stem_end_are_told_apart(trained, with_stem):
    model, (picture, truth) = cropline_models.load(trained / "m.onnx"), with_stem(9)
    found = model.segment(picture)
    assert (found == truth).mean() > 0.97
    assert (found[30, 24], found.shape) == (STEM_END, truth.shape)
    assert (
        model.classify(with_stem(0)[0]).score < model.threshold(1) < model.classify(picture).score
    )


def test_evaluate_scores_the_masks_of_the_test_part(cropline, trained):
    said = json.loads(cropline("evaluate", trained / "m.onnx", trained, "--json").stdout)
    assert (said["items"], said["bad_passed"]) == (4, 0)
    assert said["masks"]["item_iou"] > 0.95
    assert said["masks"]["defect_iou"] > 0.8
    assert said["masks"]["diseased_share_error"] < 0.005


def test_segment_writes_the_models_masks_and_scores_them(cropline, trained, tmp_path):
    images, model = trained / "test/images", ("--model", trained / "m.onnx")
    said = cropline("segment", images, *model, "-o", tmp_path, "--json").stdout.splitlines()
    found, truth = read_mask(tmp_path / "é 3.png"), read_mask(trained / "test/masks/é 3.png")
    assert (found == truth).mean() > 0.97
    assert set(np.unique(found)) == {0, 1, DEFECT, STEM_END}
    assert json.loads(said[3])["defect_share"] == pytest.approx(diseased_share(truth), abs=0.005)

    scored = "--compare", "--method", "otsu", "--masks", trained / "test/masks", "--json"
    said = cropline("segment", images, *model, "-o", tmp_path, *scored).stdout.splitlines()
    row = json.loads(said[-1])
    assert (row["method"], row["station"]) == ("model", False)
    assert row["iou"] > 0.95 and row["defect_iou"] > 0.8


def test_mask_scores_on_a_worked_case():
    found, truth = np.uint8([[0, 1, 2, 2]]), np.uint8([[1, 1, 1, 2]])
    assert mask_scores([overlaps(found, truth)]) == pytest.approx(
        {"item_iou": 3 / 4, "defect_iou": 1 / 2, "diseased_share_error": 2 / 3 - 1 / 4}
    )


def box(left, top, right, bottom):
    return [[left, top, right, top, right, bottom, left, bottom]]


def write_coco(folder, save, shapes, name="sub\\a.png", encoding="utf-8"):
    save(folder / "images/a.png", np.zeros((20, 30, 3), np.uint8))
    coco = {
        "images": [{"id": 7, "file_name": name, "width": 30, "height": 20}],
        "categories": [{"id": n, "name": name} for n, name in enumerate(shapes)],
        "annotations": [
            {"image_id": 7, "category_id": n, "segmentation": rings}
            for n, rings in enumerate(shapes.values())
        ],
    }
    (folder / "labels.json").write_text(json.dumps(coco), encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_coco_polygons_cover_the_pixels_inside_them(tmp_path, save, encoding):
    shapes = {"mould": box(10, 5, 14, 8), "Lemon": box(2, 2, 28, 18), "stem end": box(3, 3, 5, 5)}
    write_coco(tmp_path, save, shapes, encoding=encoding)
    data = read_masked(tmp_path, "train")
    expected = np.zeros((20, 30), np.uint8)
    expected[2:18, 2:28], expected[5:8, 10:14], expected[3:5, 3:5] = 1, DEFECT, STEM_END
    np.testing.assert_array_equal(data.read(data.items[0].views[0])[1], expected)
    assert "mould as defect, Lemon as item" in data.notes[0]


@pytest.mark.parametrize(
    ("shapes", "name", "message"),
    [
        ({"leaf": {"counts": "1", "size": [20, 30]}}, "a.png", "annotation 1 is not a polygon"),
        ({"leaf": []}, "a.png", "not boxes"),
        ({"leaf": box(1, 1, 9, 9)}, "b.png", r"names b\.png"),
        ({"leaf": "x"}, "a.png", "not a COCO file"),
        ({"scab": box(1, 1, 9, 9)}, "a.png", "which category outlines"),
    ],
)
def test_coco_mistakes_are_named(tmp_path, save, shapes, name, message):
    write_coco(tmp_path, save, shapes, name)
    with pytest.raises(InputError, match=message):
        read_masked(tmp_path, "train")


@pytest.mark.parametrize(
    ("image_id", "message"), [(8, r"no outline of leaf, such as b\.png"), (9, "0 of the images")]
)
def test_a_defect_is_neither_lost_nor_learnt_without_its_item(tmp_path, save, image_id, message):
    write_coco(tmp_path, save, {"leaf": box(1, 1, 9, 9), "scab": box(2, 2, 4, 4)})
    coco = json.loads((file := tmp_path / "labels.json").read_text())
    coco["images"].append(coco["images"][0] | {"id": 8, "file_name": "b.png"})
    coco["annotations"][1]["image_id"] = image_id
    file.write_text(json.dumps(coco))
    with pytest.raises(InputError, match=message):
        read_masked(tmp_path, "train")


def test_a_picture_that_nobody_drew_on_needs_no_size(tmp_path, save):
    write_coco(tmp_path, save, {"leaf": box(1, 1, 9, 9)})
    coco = json.loads((file := tmp_path / "labels.json").read_text())
    coco["images"].append({"id": 8, "file_name": "b.png", "width": None, "height": None})
    file.write_text(json.dumps(coco))
    assert [item.name for item in read_masked(tmp_path, "train").items] == ["a.png"]


def test_a_palette_mask_counts_by_its_numbers(tmp_path, save, spotted):
    picture, mask = spotted((48, 48), 9)
    path = save(tmp_path / "images/a.jpg", picture)
    (tmp_path / "masks").mkdir()
    image = Image.fromarray(mask)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    image.save(tmp_path / "masks/a.png")
    np.testing.assert_array_equal(read_masked(tmp_path, "train").read(path)[1], mask)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("x{}", lambda mask: mask, r"no mask, such as .*0\.png"),
        ("{}", lambda mask: mask * 127, "the value 254"),
        ("{}", lambda mask: mask[:80], "96x96 when upright, and its mask is 96x80"),
        ("{}", lambda mask: mask.clip(0, 1), "shows a defect"),
    ],
)
def test_mask_mistakes_are_named(tmp_path, save, spotted, name, change, message):
    for number in range(4):
        picture, mask = spotted((40, 40), 5 + 3 * number)
        save(tmp_path / f"images/{number}.png", picture)
        save(tmp_path / f"masks/{name.format(number)}.png", change(mask))
    with pytest.raises(InputError, match=message):
        train(tmp_path, tmp_path / "m.onnx", backbone=random_weights, method="masks")


def test_a_speck_beside_the_items_is_background():
    logits = np.zeros((2, 9, 9), np.float32)
    logits[0] = 1
    logits[1, :3, :3] = logits[1, 5:8, :2] = logits[1, 7, 7] = 2
    assert enlarge_labels(logits, (9, 9)).sum() == 9 + 6
