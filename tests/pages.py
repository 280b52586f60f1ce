"""Reads the examples out of the README and the pages under docs/."""

import re
import shlex
import textwrap
import tomllib
from pathlib import Path
from typing import NamedTuple

import tomlkit

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.M | re.S)


class Block(NamedTuple):
    language: str
    text: str


def blocks(page, *languages):
    found = FENCED.findall(PAGES[page].read_text())
    return [
        Block(language, textwrap.dedent(text))
        for _, language, text in found
        if not languages or language in languages
    ]


def spans(page):
    """The `code` within sentences and tables."""
    prose = FENCED.sub("", PAGES[page].read_text())
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)]


def commands(text):
    """The arguments of each `cropline` in some lines of shell."""
    lines = re.findall(
        r"^(?:\$ |sudo -iu \S+ |\.venv/bin/)?cropline (.*)", text.replace("\\\n", " "), re.M
    )
    return [shlex.split(re.split(r" (?:>|>>|\||&|&&)(?: |$)", line)[0], True) for line in lines]


def edited(config, fragment):
    """The text of a config after someone has typed a page's keys into it."""

    def merge(table, changes):
        for key, value in changes.items():
            if key in table and isinstance(value, dict):
                merge(table[key], value)
            elif key in table and isinstance(value, list) and isinstance(value[0], dict):
                merge(table[key][0], value[0])
            else:
                table[key] = value
        return table

    return tomlkit.dumps(merge(tomllib.loads(config), tomllib.loads(fragment)))
