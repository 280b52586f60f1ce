import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest


def test_train_gives_json_and_the_same_model_each_time(cropline, data, model_path, tmp_path):
    output = tmp_path / "m.onnx"
    done = cropline("train", data, "-o", output, "--backbone", "random", "--json", env=os.environ)
    result = json.loads(done.stdout)
    assert (result["items"], result["views"], result["good"]) == (42, 1, ["Good"])
    assert Path(result["report"]).is_file()
    assert output.read_bytes() == model_path.read_bytes()
    assert done.stderr == ""


def test_train_shows_bars_on_a_terminal_and_names_as_they_are(make_data, tmp_path):
    data = make_data({"[bold]ok": {}, "[red]rot": {"defect": "rot"}}, 3)
    options = ["-o", tmp_path / "m.onnx", "--backbone", "random", "--good", "[bold]ok"]
    command = [Path(sys.executable).with_name("cropline"), "train", data, *options, "--views", "8"]
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", 0) as file, suppress(OSError):  # Linux ends with EIO.
            while chunk := file.read(4096):
                shown += chunk
        summary = run.stdout.read().decode()
    assert b"Reading pictures" in shown
    assert b"100%" in shown
    assert "[bold]ok (passes), [red]rot" in summary
    assert "any of 8 views" in summary
    assert "cautious estimates" in summary


def test_train_never_falls_back_to_random_weights(cropline, data, tmp_path):
    done = cropline("train", data, "-o", tmp_path / "m.onnx", status=2)
    assert "--backbone DIR" in done.stderr
    assert done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_train_lists_the_classes_when_none_is_good(cropline, make_data, tmp_path):
    data = make_data({"class1": {}, "waste": {}}, 3)
    assert "class1, waste" in cropline("train", data, "-o", tmp_path / "m.onnx", status=2).stderr


def test_evaluate_counts_items_and_views(cropline, model_path, tmp_path, fruit, save):
    items = {
        "good/a": [None, None],
        "good/b": [None, "rot"],
        "good/c": [None],
        "rot/d": ["rot", None, None],
        "rot/e": [None],
    }
    for item, defects in items.items():
        for number, defect in enumerate(defects):
            save(tmp_path / item / f"{number}.png", fruit(defect))
    result = json.loads(cropline("evaluate", model_path, tmp_path, "--json").stdout)
    assert (result["items"], result["good_lost"], result["bad_passed"]) == (5, 1 / 3, 1 / 2)
    assert result["view_accuracy"] == 5 / 9
    assert result["confusion"]["rot"] == {"Good": 3, "rot": 1, "scab": 0}
    assert 0 < result["auroc"] < 1

    shutil.rmtree(tmp_path / "rot")
    summary = cropline("evaluate", model_path, tmp_path, "--k", 2).stdout
    assert "0.0% (0 of 3)" in summary
    assert "no such items" in summary

    (tmp_path / "good/a/empty.png").touch()
    assert "empty.png" in cropline("evaluate", model_path, tmp_path, status=2).stderr
    (tmp_path / "good").rename(tmp_path / "mould")
    assert "Good, rot, scab" in cropline("evaluate", model_path, tmp_path, status=2).stderr


def test_inspect_gives_a_line_an_item_in_order(cropline, model_path, tmp_path, fruit, save):
    for name in "z.jpg", "one side/1.png", "one side/2.png", "dark/1.png", "broken/1.png":
        save(tmp_path / name, fruit())
    save(tmp_path / "one side/3.PNG", fruit("scab"))
    save(tmp_path / "dark/2.png", np.zeros((50, 50, 3), np.uint8))
    cut = save(tmp_path / "broken/2.png", fruit())
    cut.write_bytes(cut.read_bytes()[:5000])
    names = "z.jpg", "one side", "dark", "broken"
    done = cropline("inspect", model_path, *names, "--json", cwd=tmp_path)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(line["item"], line["verdict"], line["label"], line["views"]) for line in lines] == [
        ("z.jpg", "pass", "Good", 1),
        ("one side", "reject", "scab", 3),
        ("dark", "uninspected", None, 2),
        ("broken", "uninspected", None, 2),
    ]
    assert "dark/2.png is black" in done.stderr
    assert "broken/2.png is empty, cut short" in done.stderr
    plain = cropline("inspect", model_path, *names, "--k", 2, cwd=tmp_path).stdout.splitlines()
    assert [line.split()[0] for line in plain] == ["pass", "pass", "uninspected", "uninspected"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["MODEL", "Good/0.png", "lost.png"], "lost.png does not exist"),
        (["MODEL", "."], "holds 0 pictures"),
        (["MODEL", "Good/0.png", "--max-good-lost", "5"], "give 0.02"),
        (["lost.onnx", "Good/0.png"], "lost.onnx: No such file"),
        (["Good/0.png", "Good/0.png"], "0.png is damaged, or not"),
    ],
)
def test_inspect_refuses_in_one_line(cropline, model_path, data, arguments, message):
    arguments = [model_path if argument == "MODEL" else argument for argument in arguments]
    done = cropline("inspect", *arguments, status=2, cwd=data)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
