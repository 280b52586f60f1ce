import cv2
import numpy as np
import pytest

import cropline_models
from cropline_models.annotated_files import annotator
from cropline_models.errors import InputError


def test_the_heat_map_lights_the_defect_and_not_a_good_fruit(model_path, spotted):
    model, (picture, mask) = cropline_models.load(model_path), spotted((38, 58), 15)
    lit = cv2.resize(model.defect_map(picture), (96, 96)) > 127
    assert lit[mask == 2].mean() > 0.7
    assert lit[mask != 2].mean() < 0.1
    assert model.defect_map(spotted((0, 0), 0)[0]).max() < 64


def test_inspect_draws_each_view_under_a_name_of_its_own(
    cropline, model_path, fruit, save, tmp_path
):
    items = [save(tmp_path / f"{name}/1.png", fruit(name)) for name in ("good", "rot")]
    items.append(save(tmp_path / "item/side.png", fruit("rot")).parent)
    (tmp_path / "item/empty.png").touch()
    cropline("inspect", model_path, *items, "--annotate", tmp_path / "out")
    drawn = {str(p.relative_to(tmp_path / "out")): p for p in (tmp_path / "out").rglob("*.jpg")}
    assert set(drawn) == {"1.jpg", "1-2.jpg", "item/side.jpg"}
    blue = [np.sum(cv2.imread(str(drawn[name]))[..., 0] > 140) for name in ("1.jpg", "1-2.jpg")]
    assert blue[0] == 0 < blue[1]


def test_the_pictures_themselves_are_never_drawn_over(cropline, model_path, fruit, save, tmp_path):
    before = (path := save(tmp_path / "1.jpg", fruit("rot"))).read_bytes()
    said = cropline("inspect", model_path, path, "--annotate", tmp_path, status=2).stderr
    assert "another folder" in said
    assert path.read_bytes() == before


def test_only_an_earlier_drawing_is_replaced(model_path, fruit, save, tmp_path):
    model, view = cropline_models.load(model_path), save(tmp_path / "rot/1.jpg", fruit("rot"))
    save(tmp_path / "good/1.jpg", fruit())
    with pytest.raises(InputError, match="did not write"):
        annotator(model, [(view, [view])], tmp_path / "good")
    for _ in range(2):
        annotator(model, [(view, [view])], tmp_path / "out")(view)
