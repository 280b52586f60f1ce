"""Text files as Windows, word processors and spreadsheets save them."""

import json

import pytest

from cropline_cloud_sync.protocol import parse_broker
from cropline_cloud_sync.server.home import Home, Secrets
from cropline_cloud_sync.server.settings import read_settings
from cropline_edge.config.load import load_config
from cropline_edge.config.template import example_recipes, template
from cropline_edge.fleet.recipes import read_recipe
from cropline_models.classical.extras import read_extras
from cropline_models.coco import read_coco
from cropline_models.errors import InputError
from cropline_models.importing.class_names import names_from
from cropline_models.toml_file import read_toml
from recipes import write_recipe

COCO = {
    "images": [{"id": 1, "file_name": "photos\\é.png", "width": 8, "height": 8}],
    "categories": [{"id": 1, "name": "fruit"}],
    "annotations": [{"image_id": 1, "category_id": 1, "segmentation": [[1, 1, 6, 1, 6, 6]]}],
}


def drawn(path):
    return [(drawing.path_parts, drawing().tolist()) for drawing in read_coco(path)[0]]


def extras(path):
    return read_extras(path, [path.with_name("é.png")]).rows.tolist()


FILES = {
    "station.toml": (template("conveyor") + "# é\n", load_config),
    "apples.toml": (
        example_recipes("end", "reject")["apples.toml"] + "# é\n",
        lambda path: read_recipe(path).file,
    ),
    "server.toml": ("port = 81  # é\n", lambda path: read_settings(path.parent)),
    "weather.csv": ("picture,heat\né.png,20.5\n", extras),
    "names.txt": ("good\npourriture é\n", lambda path: names_from(str(path))),
    "coco.json": (json.dumps(COCO, indent=1, ensure_ascii=False), drawn),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_reads_the_same_or_its_encoding_is_named(name, tmp_path):
    (text, read), path = FILES[name], tmp_path / name
    path.write_text(text, "utf-8")
    clean = read(path)
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert read(path) == clean
    for encoding in "utf-16", "utf-16-le", "cp1252":
        path.write_text(text, encoding)
        with pytest.raises(InputError, match=rf"{name} is not UTF-8 text, at line \d+"):
            read(path)


@pytest.mark.parametrize(
    "text",
    [
        'id,name\r\n"0","good"\r\n"1","brown rot"',
        "brown rot;1\ngood;0",
        '"good","brown rot"',
        "good\tbrown rot\t\r\n\t\t",
        "good;\nbrown\u00a0rot;\n;\n",
    ],
)
def test_class_names_as_a_spreadsheet_saves_them(text, tmp_path):
    (tmp_path / "n.csv").write_text(text, "utf-8")
    assert names_from(str(tmp_path / "n.csv")) == ["good", "brown rot"]


def test_a_label_typed_with_loose_accents_is_the_models(tmp_path):
    rule = {"name": "a", "grade": "reject", "when": {"label": "scho\u0308rf"}}
    recipe = read_recipe(write_recipe(tmp_path, "a", {"rule": [rule]}))
    assert recipe.file.rule[0].when.label == ["sch\u00f6rf"]


def test_secrets_saved_by_notepad_still_work(tmp_path):
    first = Secrets(tmp_path)
    password = first.text("broker-password", lambda: "secret")
    for path in (tmp_path / name for name in ("token", "signing-key.pem", "broker-password")):
        path.write_text(path.read_text() + "\n", "utf-8-sig", newline="\r\n")
    home = Home(tmp_path)
    home.close()
    assert (home.token, home.key.sign(b"")) == (first.token, first.key.sign(b""))
    assert home.with_account(parse_broker("mqtt://127.0.0.1")).password == password


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("name = \u201chunter2\u201d", "straight quotes"),
        ('name = "hunter2\u201d', "straight quotes"),
        (r'path = "C:\Users\hunter2"', "/ between folders"),
        ("lag_ms = 12,5", "decimal point"),
        ("lag_ms =\u00a012", "odd space"),
        ("a = 1\rb = 2", "line ends"),
        pytest.param("a = " + "9" * 5000, "line 2 is over", id="endless number"),
        pytest.param("a = " + "[\n" * 5000, "nested too deeply", id="deep"),
    ],
)
@pytest.mark.parametrize("end", ["", "\r\n"])
def test_a_slip_in_toml_is_named_without_showing_the_line(line, advice, end, tmp_path):
    (tmp_path / "c.toml").write_bytes(f"format = 1\n{line}{end}".encode())
    with pytest.raises(InputError, match=advice) as error:
        read_toml(tmp_path / "c.toml")
    assert "hunter2" not in str(error.value)
