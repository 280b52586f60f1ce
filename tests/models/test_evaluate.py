import pytest

import cropline_models
from cropline_models.errors import InputError
from cropline_models.evaluation import evaluate
from cropline_models.inspection import Inspector


def test_one_classs_folder_is_scored_as_that_class(model_path, tmp_path, fruit, save):
    for folder in ("good", "photos"):
        for number, defect in enumerate([None, None, None, "rot"]):
            save(tmp_path / folder / f"{number}.jpg", fruit(defect))
    inspector = Inspector(cropline_models.load(model_path))
    result = evaluate(inspector, tmp_path / "good")
    assert (result.good_items, result.good_lost, result.bad_passed) == (4, 0.25, None)
    with pytest.raises(InputError, match="cropline inspect"):
        evaluate(inspector, tmp_path / "photos")


def test_one_classs_folder_may_hold_folders_of_views(model_path, tmp_path, fruit, save):
    for name in "a/1.jpg", "a/2.jpg", "b/1.jpg":
        save(tmp_path / "rot" / name, fruit("rot"))
    result = evaluate(Inspector(cropline_models.load(model_path)), tmp_path / "rot")
    assert (result.bad_items, result.pictures, result.bad_passed) == (2, 3, 0)
