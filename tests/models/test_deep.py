import json
import os
import subprocess

import pytest

import cropline_models


def test_without_torch_the_extra_is_named(cropline, data, tmp_path):
    (tmp_path / "timm.py").write_text("raise ModuleNotFoundError(name='timm')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    arguments = "train", data, "-o", tmp_path / "m.onnx", "--deep"
    assert (
        "`deep` extra"
        in cropline(*arguments, status=2, env=os.environ | {"PYTHONPATH": path}).stderr
    )


def test_two_methods_are_refused(cropline, data, tmp_path):
    said = cropline("train", data, "-o", tmp_path / "m.onnx", "--deep", "--masks", status=2)
    assert "Give one" in said.stderr


@pytest.mark.soak
def test_a_deep_model_runs_without_torch_and_is_calibrated_on_unseen_items(
    data, fruit, real_backbone, tmp_path
):
    command = os.environ.get("CROPLINE_DEEP") or pytest.skip("CROPLINE_DEEP names no command")
    options = "-o", tmp_path / "m.onnx", "--deep", "--backbone", real_backbone, "--json"
    said = json.loads(subprocess.check_output([command, "train", data, *options]))
    assert (said["method"], said["items"]) == ("deep", 8)
    assert "without the teacher" in said["notes"][0]  # The tests are offline.
    model = cropline_models.load(tmp_path / "m.onnx")
    assert [model.classify(fruit(name)).label for name in (None, "rot", "scab")] == [
        "Good",
        "rot",
        "scab",
    ]
    assert model.defect_map(fruit("rot")).max() > 127
