import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnx
import pytest

import cropline_models
from cropline_models.errors import InputError
from cropline_models.scoring import Scorer


@pytest.fixture(scope="module")
def model(model_path):
    return cropline_models.load(model_path)


def test_the_file_is_plain_onnx_that_describes_itself(model, model_path):
    onnx.checker.check_model(model_path, full_check=True)
    graph = onnx.load(model_path)
    assert (graph.ir_version, [opset.version for opset in graph.opset_import]) == (8, [17])
    assert model.sha256 == hashlib.sha256(model_path.read_bytes()).hexdigest()
    assert (model.info.classes, model.info.good) == (("Good", "rot", "scab"), ("Good",))
    assert (model.info.k, model.info.demo) == (1, False)


@pytest.mark.parametrize("size", [(96, 96), (130, 120), (640, 480), (2001, 999)])
@pytest.mark.parametrize("defect", [None, "rot", "scab"])
def test_new_fruit_is_classified_at_any_size(model, fruit, size, defect):
    prediction = model.classify(cv2.resize(fruit(defect), size))
    assert prediction.label == (defect or "Good")
    assert (prediction.score >= model.threshold(1)) == (defect is not None)
    assert 1e-6 < prediction.score < 1 - 1e-6


def test_slices_and_threads_give_the_same_answers(model, fruit):
    frame = np.tile(fruit("rot"), (6, 6, 1))
    frame.flags.writeable = False
    slices = [frame[5:101, 7:99], frame[::-1, ::2], frame[..., ::-1], frame[:1, :1], frame[:, :1]]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(model.classify, slices * 8))
    assert answers == [model.classify(part.copy()) for part in slices] * 8


@pytest.mark.parametrize(
    "picture",
    [
        None,
        np.zeros((9, 9), "B"),
        np.zeros((9, 9, 4), "B"),
        np.zeros((9, 9, 3)),
        np.zeros((0, 9, 3), "B"),
    ],
)
def test_other_arrays_are_refused(model, picture):
    with pytest.raises(InputError, match="expected a"):
        model.classify(picture)


def test_scores_never_reach_0_or_1():
    scorer = Scorer(["good", "rot", "scab"], ["good"])
    best, worst = scorer.predict([1e4, -1e4, 0]), scorer.predict([-1e4, 1e4, 0])
    assert 0 < best.score < worst.score < 1
    assert (best.label, best.defect, worst.label) == ("good", "scab", "rot")


def test_more_views_or_a_tighter_budget_move_the_threshold(model):
    lenient = [model.threshold(views, max_good_lost=1e-5) for views in (1, 8, 64)]
    assert model.threshold(1, max_bad_passed=1e-9) < model.threshold(1) <= lenient[0]
    assert lenient[0] <= lenient[1] < lenient[2]


def newer(graph):
    graph.metadata_props[0].value = json.dumps({"format_version": 2})


def foreign(graph):
    del graph.metadata_props[:]


def without_classes(graph):
    graph.metadata_props[0].value = graph.metadata_props[0].value.replace('"classes"', '"x"')


def other_weights(graph):
    kernel = graph.graph.initializer[1]
    kernel.raw_data = (-np.frombuffer(kernel.raw_data, "f")).tobytes()


def external_weights(graph):
    onnx.external_data_helper.convert_model_to_external_data(graph, location="weights.bin")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (newer, "has format version 2"),
        (foreign, "not a cropline model"),
        (without_classes, "damaged metadata"),
        (other_weights, "fails its self-test"),
        (external_weights, "not a self-contained"),
    ],
)
def test_changed_files_are_refused(model_path, tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    graph = onnx.load(model_path)
    change(graph)
    onnx.save(graph, tmp_path / "changed.onnx")
    with pytest.raises(InputError, match=f"changed.onnx.*{message}"):
        cropline_models.load("changed.onnx")


def test_imports_are_light_and_telemetry_is_off_before_onnxruntime_loads(model_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    script = """
import os, sys
import cropline_models.fusion, cropline_edge.cli.model_commands
print(sorted({"numpy", "cv2", "onnxruntime"} & set(sys.modules)))

class Watcher:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ["ORT_DISABLE_TELEMETRY"])

sys.meta_path.insert(0, Watcher())
cropline_models.load(sys.argv[1])
print(sorted({"onnx", "safetensors", "huggingface_hub"} & set(sys.modules)))
print(sys.modules["cv2"].getNumThreads())
"""
    said = subprocess.check_output([sys.executable, "-c", script, model_path], text=True)
    assert said.split() == ["[]", "1", "[]", "1"]
