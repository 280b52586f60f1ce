import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from cropline_models.errors import InputError
from cropline_models.masks import read_mask
from cropline_models.segmentation.batch import Batch
from cropline_models.segmentation.mask_files import mask_names, write_png

COLOURS = np.array([(230, 230, 230), (40, 170, 90), (25, 40, 60)], np.uint8)


def fruit(x=60):
    return cv2.circle(
        cv2.circle(np.zeros((90, 240), np.uint8), (x, 44), 32, 1, -1), (x, 44), 8, 2, -1
    )


def save(path, picture=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), COLOURS[fruit()] if picture is None else picture)
    return path


def write(inputs, output, method="otsu", **options):
    return list(Batch(mask_names(inputs, [output]), output, **options).write(method))


def test_the_default_writes_labels_and_names_a_broken_picture_after_the_rest(cropline, tmp_path):
    save(tmp_path / "in/one/a.png"), save(tmp_path / "in/two/a.jpg")
    (tmp_path / "in/broken.jpg").write_bytes(b"")
    done = cropline("segment", tmp_path / "in", "-o", tmp_path / "out", "--json", "--raw", status=2)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [line["mask"] for line in lines] == [f"{tmp_path}/out/{n}/a.png" for n in ("one", "two")]
    assert lines[0]["defect_share"] == pytest.approx(1 / 16, rel=0.3)
    assert "broken.jpg" in done.stderr
    assert (cv2.imread(lines[0]["mask"], cv2.IMREAD_UNCHANGED) == fruit()).mean() > 0.995
    assert {0, 85, 255} <= set(cv2.imread(f"{tmp_path}/out/raw/one/a.png").ravel())


def test_vegetation_marks_plants(tmp_path):
    bgr = np.full((40, 60, 3), (60, 80, 140), np.uint8)
    bgr[:, :30] = 40, 120, 60
    (written,) = write([save(tmp_path / "a.png", bgr)], tmp_path / "out", "vegetation")
    assert written.share == 0.5 and (read_mask(written.mask) == (np.arange(60) < 30)).all()


@pytest.mark.parametrize("other", ["in/a.jpg", "in/A.jpg", "else/a.png"])
def test_two_pictures_never_share_a_mask(tmp_path, other):
    with pytest.raises(InputError, match="would share"):
        write([save(tmp_path / "in/a.png"), save(tmp_path / other)], tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_mask_never_replaces_an_input(tmp_path, link):
    picture = save(tmp_path / "in/a.png")
    (tmp_path / "out").mkdir()
    link(picture, tmp_path / "out/a.png")
    for output in "in", "out":
        with pytest.raises(InputError, match="would replace the input"):
            write([picture], tmp_path / output)


def test_only_an_earlier_result_is_replaced(tmp_path):
    save(tmp_path / "a.jpg")
    assert write([tmp_path], tmp_path / "out") == write([tmp_path], tmp_path / "out")
    save(tmp_path / "out/a.png", fruit())
    with pytest.raises(InputError, match="did not write"):
        write([tmp_path], tmp_path / "out")


def test_background_difference_needs_a_scene_that_fits(tmp_path):
    picture = save(tmp_path / "a.png")
    with pytest.raises(InputError, match="needs the empty scene"):
        write([picture], tmp_path / "out", "background")
    empty = save(tmp_path / "empty.png", COLOURS[np.zeros((90, 90), int)])
    with pytest.raises(InputError, match="another shape"):
        write([picture], tmp_path / "out", "background", background=empty)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--background a.png", "no use for an empty scene"),
        ("--method otsu --model m.onnx", "add --compare"),
        ("--masks true", "Add --compare"),
        ("belt.MOV", "Add --every"),
        (". --every 2", "is for videos"),
    ],
)
def test_an_option_is_never_ignored(cropline, tmp_path, options, message):
    done = cropline("segment", "a.png", "-o", "out", *options.split(), status=2, cwd=tmp_path)
    assert message in done.stderr


def test_a_videos_median_hides_what_stands_still(cropline, tmp_path):
    frames = [COLOURS[fruit(x)] for x in range(40, 220, 40)]
    for frame in frames:
        frame[:8] = 0, 0, 200
    first, *rest = (Image.fromarray(frame[..., ::-1]) for frame in frames)
    first.save(tmp_path / "belt.gif", save_all=True, append_images=rest, duration=100)
    options = "--every", 2, "--method", "canny", "--json"
    done = cropline("segment", tmp_path / "belt.gif", "-o", tmp_path, *options)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [Path(line["mask"]).name for line in lines] == [f"belt-0000{n}.png" for n in (0, 2, 4)]
    assert lines[1]["picture"] == f"{tmp_path}/belt.gif"
    assert (read_mask(lines[1]["mask"]) == fruit(120)).mean() > 0.995


def test_compare_scores_each_method_and_draws_it(cropline, tmp_path):
    save(tmp_path / "images/<b>a.png")
    truth = fruit()
    truth[:, :60] = 0
    write_png(tmp_path / "masks/<b>a.png", truth)
    options = "--compare", "--method", "otsu", "--method", "sobel", "--masks", tmp_path / "masks"
    done = cropline("segment", tmp_path / "images", "-o", tmp_path, *options, "--json")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(row["method"], row["kind"]) for row in rows] == [
        ("otsu", "pixel classes"),
        ("sobel", "edges"),
    ]
    assert [rows[0]["iou"], rows[0]["defect_iou"]] == pytest.approx([0.5, 0.5], abs=0.05)
    page = (tmp_path / "compare.html").read_text()
    assert page.count("<figure>") == 3 and "<h2>&lt;b&gt;a</h2>" in page


def test_compare_names_a_missing_or_misfit_true_mask(tmp_path):
    batch = Batch(mask_names([save(tmp_path / "a.jpg")]), tmp_path / "out")
    with pytest.raises(InputError, match="has no true mask"):
        batch.compare(["otsu"], tmp_path / "masks")
    write_png(tmp_path / "masks/a.png", fruit()[:50])
    with pytest.raises(InputError, match="is 240x50"):
        batch.compare(["otsu"], tmp_path / "masks")


def test_masks_beside_their_pictures_are_not_segmented_in_turn(tmp_path):
    save(tmp_path / "a.jpg")
    assert write([tmp_path], tmp_path) == write([tmp_path], tmp_path)
