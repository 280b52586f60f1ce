"""What the manual names exists, and its examples are well formed. test_walks.py runs them."""

import re
import tomllib

import pytest
import typer

from cropline_cloud_sync.server.settings import Settings, read_settings
from cropline_edge.cli import app
from cropline_edge.config.load import load_config
from cropline_edge.config.template import template
from cropline_edge.fleet.recipes import read_recipe
from cropline_models.classical.extraction import VERSION, Extractor
from cropline_models.classical.signature import Limits, Signature
from cropline_models.classical.signature_file import read_signature, to_toml
from pages import PAGES, ROOT, blocks, commands, edited, spans

CROPLINE = typer.main.get_command(app)


def test_every_promise_names_a_test_that_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/safety.md").read_text()))
    source = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))
    assert named and named <= set(re.findall(r"def (test_\w+)", source))


def test_every_link_leads_to_a_page_and_a_heading():
    broken = []
    for page in PAGES.values():
        links = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)', page.read_text())
        for file, anchor in links:
            target = page.parent / file if file else page
            titles = (
                re.findall(r"^#+ (.*)", target.read_text(), re.M)
                if anchor and target.exists()
                else []
            )
            anchors = {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, file, anchor))
    assert broken == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(\S+)\.md\)", PAGES["README"].read_text(), re.M)
    assert sorted([*listed, "README"]) == sorted(PAGES)


def subcommands(command):
    if not hasattr(command, "list_commands"):
        return {}
    context = typer.Context(command)
    return {name: command.get_command(context, name) for name in command.list_commands(context)}


def objection(words):
    """What the real command line says against these arguments, without running them."""
    command = CROPLINE
    while words and (named := subcommands(command)) and words[0] != "--help":
        if words[0] not in named:
            return f"No such command {words[0]!r}."
        command, words = named[words[0]], words[1:]
    try:
        if words != ["--help"] and not subcommands(command):
            command.make_context("cropline", list(words))
    except typer.TyperException as error:
        return error.format_message()
    return None


def mentions(page):
    """Commands within sentences. They may leave out `cropline`, and have [optional | parts]."""
    names = "|".join(subcommands(CROPLINE))
    for span in spans(page):
        span = re.sub(rf"^(?=({names})( [a-z-]+)* (-|[A-Z]))", "cropline ", span)
        yield from commands(re.sub(r"[][…]|\\?\| ", "", span))


@pytest.mark.parametrize("page", PAGES)
def test_every_command_parses(page):
    typed = [words for block in blocks(page) for words in commands(block.text)]
    refused = [(words, said) for words in typed if (said := objection(words))]
    # A sentence may name only part of a command, and write a PLACEHOLDER for a value.
    for words in mentions(page):
        excused = "^Missing|requires (an|\\d)" + "|^Invalid value" * any(
            map(str.isupper, words[2:])
        )
        if (said := objection(words)) and not re.search(excused, said):
            refused.append((words, said))
    assert refused == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cropline lot begin line.toml A", "No such command 'begin'"),
        ("cropline run line.toml --shade", "--shade"),
        ("cropline init belt > line.toml", "'belt' is not one of"),
        ("cropline train pictures  # -o m.onnx", "Missing option"),
    ],
)
def test_a_wrong_command_would_be_noticed(line, message):
    (words,) = commands(line)
    assert message in objection(words)


def test_every_option_in_a_sentence_belongs_to_some_command():
    def options(command):
        own = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        return own.union(*map(options, subcommands(command).values()))

    known = options(CROPLINE) | {"--help", "--server"}  # The last is the installer's.
    named = {(p, span.split()[0]) for p in PAGES for span in spans(p) if re.match(r"--\w", span)}
    assert named and [(page, option) for page, option in named if option not in known] == []


TOML_BLOCKS = {
    f"{page}-{number}": (page, block.text)
    for page in PAGES
    for number, block in enumerate(blocks(page, "toml"), 1)
}


@pytest.mark.parametrize(("page", "text"), TOML_BLOCKS.values(), ids=TOML_BLOCKS)
def test_every_toml_block_loads(page, text, tmp_path):
    keys, file = tomllib.loads(text).keys(), tmp_path / "server.toml"
    file.write_text(text)
    if "rig" in keys:
        assert load_config(file).camera
    elif keys & {"grades", "rule", "sizes"}:
        assert read_recipe(file).version
    elif "classes" in keys:
        learnt = Signature(
            {name: {"spots.count": Limits(strict=(0, 1), loose=(0, 2))} for name in "ab"}
        )
        file.write_text(
            edited(to_toml(learnt, Extractor.described(VERSION, "spots", "item", ())), text)
        )
        assert len(read_signature(file)[0].classes) > 2
    elif keys <= Settings.model_fields.keys():
        assert read_settings(tmp_path).model_fields_set == set(keys)
    else:
        rig = page if page in ("stand", "sprayer") else "conveyor"
        file.write_text(edited(template(rig), text))
        assert load_config(file).rig == rig


def test_every_file_that_the_architecture_names_exists():
    sources = [path.as_posix() for path in ROOT.glob("[a-z]*/**/*.py")]
    named = [span for span in spans("architecture") if span.endswith((".py", "/"))]
    assert named and [name for name in named if not any(f"/{name}" in s for s in sources)] == []
