"""Small graphs stand in for the exporters. Each knows three skins by their mean colour."""

import json
import shlex

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from cropline_models import load
from cropline_models.errors import InputError
from cropline_models.importing import Options, import_model
from cropline_models.importing.settings import SCALES
from cropline_models.pictures import read_picture
from cropline_models.training.plan import Asked

SKINS = {"good": (40, 70, 200), "mouldy": (130, 140, 120), "unripe": (40, 170, 110)}
NAMES = list(SKINS)


@pytest.fixture(scope="module")
def skins(make_data):
    return make_data({name: {"skin": skin} for name, skin in SKINS.items()}, 10)


def node(operator, inputs, output, **attributes):
    return helper.make_node(operator, inputs.split(), [output], **attributes)


def value(name, shape=None, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


def classifier(
    shape=(1, 3, 32, 32),
    *,
    scale="0-1",
    channels="rgb",
    names=NAMES,
    ending=(),
    single=False,
    kind=TensorProto.FLOAT,
    producer="",
    opset=17,
    metadata=None,
):
    """The nearest skin wins. Its tensors have the very names that cropline's own have."""
    mean, std = SCALES[scale]
    seen = np.array([SKINS[name][::-1] for name in names]) * 0.72 + 40 * 0.28
    centres = ((seen / 255 - mean) / std)[:, :: 1 if channels == "rgb" else -1]
    sharpness = 60 * std[0] ** 2
    kernel, bias = 2 * sharpness * centres.T, -sharpness * (centres**2).sum(axis=1)
    if single:
        kernel, bias = np.diff(kernel), np.diff(bias)
    nodes = [
        node("Cast", "bgr", "float", to=TensorProto.FLOAT),
        node("Transpose", "float", "planes", perm=[0, 3, 1, 2] if shape[3] == 3 else [0, 1, 2, 3]),
        node("GlobalAveragePool", "planes", "pooled"),
        node("Flatten", "pooled", "colour"),
        node("Gemm", "colour kernel bias", "logits"),
        *ending,
    ]
    constants = {"kernel": kernel, "bias": bias, "one": 1}
    weights = [numpy_helper.from_array(np.array(v, "f"), name) for name, v in constants.items()]
    inputs, outputs = [value("bgr", shape, kind)], [value(nodes[-1].output[0])]
    model = helper.make_model(
        helper.make_graph(nodes, "skins", inputs, outputs, weights),
        ir_version=8,
        opset_imports=[helper.make_opsetid("", opset)],
        producer_name=producer,
    )
    helper.set_model_props(model, metadata or {})
    return model


SOFTMAX = [node("Softmax", "logits", "p"), node("Identity", "p", "out")]
HIDDEN_SOFTMAX = [node("Softmax", "logits", "p"), node("Mul", "p one", "out")]
SHUFFLED = ["unripe", "good", "mouldy"]
ULTRALYTICS = {
    "author": "Ultralytics",
    "names": str(dict(enumerate(SHUFFLED))),
    "imgsz": "[48, 48]",
}


@pytest.fixture
def adopt(tmp_path, skins):
    def run(model, data=skins, force=False, **options):
        (tmp_path / "theirs.onnx").write_bytes(model.SerializeToString())
        files = tmp_path / "theirs.onnx", data, tmp_path / "ours.onnx"
        return import_model(*files, Options(**options), Asked(), force=force), load(files[2])

    return run


def judges_all(model, data):
    return all(
        (seen := model.classify(read_picture(path))).label == path.parent.name
        and (seen.score >= model.threshold(1)) == (seen.label != "good")
        for path in data.glob("*/*.png")
    )


@pytest.mark.parametrize(
    ("model", "options", "settings"),
    [
        (classifier(scale="imagenet", producer="pytorch", opset=20), {}, "nchw 32x32 centre"),
        (
            classifier(("n", 3, "h", "w"), names=SHUFFLED, ending=SOFTMAX, metadata=ULTRALYTICS),
            {},
            "nchw 48x48 centre",
        ),
        (
            classifier(("n", 24, 40, 3), scale="0-255", producer="tf2onnx", ending=HIDDEN_SOFTMAX),
            {},
            "nhwc 24x40 stretch",
        ),
        (classifier((1, 8, 8, 3), scale="0-255", kind=TensorProto.UINT8), {}, "nhwc 8x8 stretch"),
        (classifier(kind=TensorProto.FLOAT16, opset=10), {}, "nchw 32x32 stretch"),
        (
            classifier((1, 3, None, None), scale="caffe", channels="bgr"),
            {"channels": "bgr", "mean": "123.7,116.8,103.9", "std": "1", "size": "20"},
            "nchw 20x20 stretch",
        ),
    ],
)
def test_exports_become_ordinary_models(adopt, skins, model, options, settings):
    imported, loaded = adopt(model, **options)
    found = imported.fields()["settings"]
    assert "{layout} {size} {crop}".format(**found) == settings
    assert loaded.info.method == "imported"
    assert ["no layer of features" in warning for warning in imported.warnings] == [True]
    assert judges_all(loaded, skins)


@pytest.mark.parametrize("single", [False, True])
def test_logits_and_probabilities_give_the_same_score(adopt, make_data, fruit, single):
    data = make_data({name: {"skin": SKINS[name]} for name in NAMES[:2]}, 4)
    squash = node("Sigmoid" if single else "Softmax", "logits", "p")
    picture, scores = fruit(skin=(80, 100, 165)), []
    for ending in ([], [squash], [squash, node("Mul", "p one", "out")]):
        _, model = adopt(classifier(names=NAMES[:2], single=single, ending=ending), data)
        assert judges_all(model, data)
        scores.append(model.classify(picture).score)
    assert 0.01 < scores[0] < 0.99
    assert scores == pytest.approx([scores[0]] * 3, abs=1e-4)


@pytest.mark.parametrize("opset", [10, 20])
def test_case_7_a_model_with_features_knows_a_foreign_item(adopt, fruit, opset):
    wider = [
        node("Concat", "colour colour colour", "features", axis=1),
        node("Concat", "kernel kernel kernel", "kernels", axis=0),
        node("Gemm", "features kernels bias", "out", alpha=1 / 3),
    ]
    imported, model = adopt(classifier(ending=wider, opset=opset))
    assert imported.warnings == []
    assert not any(model.classify(fruit(skin=skin)).foreign for skin in SKINS.values())
    glove = model.classify(np.full((96, 96, 3), (160, 0, 255), np.uint8))
    assert (glove.label, glove.foreign) == ("good", True)


def test_a_grey_model_gets_the_brightness(adopt):
    model = classifier((1, 1, 32, 32))
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.ones((1, 3), "f"), "kernel"))
    loaded = adopt(model, force=True)[1]
    red, black = (np.full((8, 8, 3), (0, 0, level), np.uint8) for level in (255, 0))
    assert loaded.logits(red)[0] - loaded.logits(black)[0] == pytest.approx(0.299, abs=1e-3)


def test_the_crop_decides_what_the_model_sees(adopt, fruit):
    good = fruit(skin=SKINS["good"])
    wide = np.pad(good, [(0, 0), (48, 48), (0, 0)], constant_values=255)
    framed = np.pad(good, [(16, 16), (16, 16), (0, 0)], constant_values=255)
    stretch, centre, cut = (
        adopt(classifier((1, 3, 48, 48)), force=True, **options)[1]
        for options in ({}, {"crop": "centre"}, {"crop_pct": 0.75})
    )
    expected = pytest.approx(stretch.logits(good), abs=0.05)
    assert centre.logits(wide) == expected
    assert cut.logits(framed) == expected
    assert stretch.logits(wide) != expected


@pytest.mark.parametrize(
    ("truth", "blamed", "remedy"),
    [
        ({"channels": "bgr"}, "channel order looks", "--channels bgr"),
        ({"scale": "0-255"}, "scale looks", "--scale 0-255"),
        ({"scale": "imagenet"}, "scale looks", "--scale imagenet"),
        ({"names": SHUFFLED}, "class order looks", "--classes unripe,good,mouldy"),
        (
            {"names": SHUFFLED, "scale": "0-255"},
            "scale and the class order look",
            "--scale 0-255 --classes unripe,good,mouldy",
        ),
    ],
)
def test_case_16_a_wrong_setting_is_named_with_its_remedy(
    adopt, skins, tmp_path, truth, blamed, remedy
):
    with pytest.raises(InputError, match=f"The {blamed} wrong: .* but 100% with {remedy}\\."):
        adopt(classifier(**truth))
    assert not (tmp_path / "ours.onnx").exists()
    assert remedy in adopt(classifier(**truth), force=True)[0].warnings[0]
    words = shlex.split(remedy.replace("--", ""))
    _, model = adopt(classifier(**truth), **dict(zip(words[::2], words[1::2], strict=True)))
    assert judges_all(model, skins)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ([node("RandomNormalLike", "logits", "n"), node("Add", "logits n", "out")], "self-test"),
        ([node("StatelessRandomUniformV2", "logits", "out")], "training=False"),
        ([node("Sub", "logits logits", "n"), node("Div", "n n", "out")], "self-test"),
        ([node("Sub", "logits logits", "out")], "about as good as guessing"),
        ([node("Identity", "planes", "out")], "detectors and segmenters"),
        ([node("Mystery", "logits", "out")], "can't be run"),
        ([node("Concat", "logits logits", "out", axis=1)], "6 classes apart, but there are 3"),
    ],
)
def test_case_16_a_refused_model_leaves_the_old_one(adopt, tmp_path, ending, message):
    _, old = adopt(classifier())
    with pytest.raises(InputError, match=message):
        adopt(classifier(ending=ending))
    assert load(tmp_path / "ours.onnx").sha256 == old.sha256


def branching(constant):
    nodes = [constant, node("Mul", "logits factor", "scaled")]
    branch = helper.make_graph(nodes, "branch", [], [value("scaled")])
    flag = node("Constant", "", "flag", value=numpy_helper.from_array(np.array(True)))
    return classifier(
        ending=[flag, node("If", "flag", "out", then_branch=branch, else_branch=branch)]
    )


def calling(constant):
    model = classifier(ending=[node("Scale", "logits", "out", domain="own")])
    nodes = [constant, node("Mul", "x factor", "y")]
    model.functions.append(
        helper.make_function("own", "Scale", ["x"], ["y"], nodes, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("own", 1))
    return model


def plain(constant):
    model = classifier(ending=[node("Mul", "logits factor", "out")])
    model.graph.initializer.append(constant.attribute[0].t)
    model.graph.input.append(value("factor", []))
    return model


@pytest.mark.parametrize("holder", [plain, branching, calling])
def test_external_data_is_refused_wherever_it_is(adopt, skins, tmp_path, monkeypatch, holder):
    monkeypatch.chdir(tmp_path)
    factor = numpy_helper.from_array(np.array(2, "f"), "factor")
    assert judges_all(adopt(holder(node("Constant", "", "factor", value=factor)))[1], skins)
    (tmp_path / "weights.bin").write_bytes(factor.raw_data)
    onnx.external_data_helper.set_external_data(factor, "weights.bin")
    factor.ClearField("raw_data")
    with pytest.raises(InputError, match=r"theirs\.onnx keeps its weights in another file"):
        adopt(holder(node("Constant", "", "factor", value=factor)))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffunripe\r\nGood\r\n\r\nmouldy \r\n",
        "0 unripe\n1 good\n2 mouldy\n",
        "unripe; good; mouldy",
        '["unripe", "good", "mouldy"]',
        '{"good": 1, "mouldy": 2, "unripe": 0}',
        '{"id2label": {"2": "mouldy", "0": "unripe", "1": "good"}, "crop": null}',
    ],
)
def test_class_names_from_a_file(adopt, tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    _, model = adopt(classifier(names=SHUFFLED), classes=str(tmp_path / "labels"))
    assert [name.lower() for name in model.info.classes] == SHUFFLED


def test_a_model_may_know_classes_that_have_no_pictures(adopt, make_data, skins):
    data = make_data({name: {"skin": SKINS[name]} for name in NAMES[:2]}, 4)
    assert judges_all(adopt(classifier(), data, classes=",".join(NAMES))[1], skins)
    with pytest.raises(InputError, match=r"only the class good.*collect 20"):
        adopt(classifier(), make_data({"good": {}}, 3))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((4, 3, 32, 32), {}, "batch size of 1"),
        ((1, 3, 32, 32), {"layout": "nhwc"}, "Use --layout nchw"),
        ((1, 3, 32, 32), {"size": "64"}, "takes 32x32"),
        ((1, 3, None, None), {"size": "99999"}, "limit is 1024"),
        ((1, 3, 32, 32), {"mean": "0.5"}, "both --mean and --std"),
        ((1, 3, 32, 32), {"mean": "0,5,0,5", "std": "1"}, "one number, or three"),
        ((1, 3, 32, 32), {"classes": "good,rot,scab"}, "folder mouldy is not among"),
        ((1, 3, 32, 32), {"classes": "good,good,rot"}, "different class names"),
        ((1, 3, 32, 32), {"classes": "missing.txt"}, "No such file"),
    ],
)
def test_bad_options_are_refused(adopt, shape, options, message):
    with pytest.raises(InputError, match=message):
        adopt(classifier(shape), **options)


def test_the_command(cropline, skins, tmp_path):
    theirs, ours = tmp_path / "theirs.onnx", tmp_path / "ours.onnx"
    onnx.save(classifier(channels="bgr"), theirs)
    assert "another name" in cropline("import", theirs, skins, "-o", theirs, status=2).stderr
    done = cropline("import", theirs, skins, "-o", ours, "--channels", "BGR", "--json")
    result = json.loads(done.stdout)
    assert (result["settings"]["channels"], result["view_accuracy"]) == ("bgr", 1)
    assert ours.with_suffix(".report.html").exists()
    for path, message in [
        (ours, "a cropline model already"),
        (skins / "good/1.png", "not an ONNX"),
    ]:
        with pytest.raises(InputError, match=message):
            import_model(path, skins, tmp_path / "again.onnx", Options(), Asked())
