from cropline_models import training
from cropline_models.progress import quiet
from cropline_models.training.backbone import choose_weights


def test_training_keeps_the_model_that_it_replaces(make_data, tmp_path):
    (output := tmp_path / "m.onnx").write_bytes(b"last season's")
    data = make_data({"good": {}, "rot": {"defect": "rot"}}, 3)
    info = training.train(data, output, backbone=choose_weights("random", quiet))
    assert (tmp_path / "m.previous.onnx").read_bytes() == b"last season's"
    assert "previous" in info.notes[-1]
