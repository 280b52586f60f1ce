"""Labelled folders: `DATA/<class>/<picture>` or `DATA/<class>/<item>/<view>`."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cropline_models.errors import InputError
from cropline_models.pictures import list_folders, list_pictures

GOOD_NAMES = ("good", "healthy", "fresh", "sound", "normal")
_SPLIT_NAMES = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})
_LAYOUT = "Arrange pictures as DATA/<class>/<picture>, or DATA/<class>/<item>/<view>."


@dataclass(frozen=True)
class Item:
    """One fruit or leaf. Its name is that of its file or folder."""

    name: str
    label: str
    views: tuple[Path, ...]


def read_dataset(folder: str | os.PathLike[str]) -> list[Item]:
    """List every item, class by class, in natural order. No picture is opened."""
    class_folders = list_folders(folder)
    if parts := [str(path) for path in class_folders if path.name.casefold() in _SPLIT_NAMES]:
        raise InputError(f"{folder} holds parts, not classes. Name one: {' or '.join(parts)}.")
    items = [item for path in class_folders for item in _read_class(path)]
    if not items:
        raise InputError(f"{folder} has no class folders with pictures. {_LAYOUT}")
    return items


def _read_class(folder: Path) -> list[Item]:
    label = as_text(folder.name)
    items = [Item(as_text(path.name), label, (path,)) for path in list_pictures(folder)]
    for path in list_folders(folder):
        if nested := [inner for inner in list_folders(path) if list_pictures(inner)]:
            raise InputError(f"the pictures in {nested[0]} lie too deep. {_LAYOUT}")
        if views := list_pictures(path):
            items.append(Item(as_text(path.name), label, tuple(views)))
    return items


def as_text(name: str | Path) -> str:
    """A file name as valid Unicode, with accents spelt alike on macOS and Linux."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def match_class(name: str, classes: Sequence[str]) -> str | None:
    """The class with this name, or else the one that differs only in letter case."""
    name = as_text(name)
    if name in classes:
        return name
    return next((known for known in classes if known.casefold() == name.casefold()), None)


def choose_good(classes: Sequence[str], asked: Iterable[str] = ()) -> tuple[str, ...]:
    """The good classes: those asked for, or else those with one of `GOOD_NAMES`."""
    listed = ", ".join(classes)
    chosen = set()
    for name in asked:
        if (match := match_class(name, classes)) is None:
            raise InputError(f"--good {name}: there is no such class. Choose from: {listed}.")
        chosen.add(match)
    chosen = chosen or {name for name in classes if name.casefold() in GOOD_NAMES}
    if not chosen:
        raise InputError(
            f"no class is named {', '.join(GOOD_NAMES[:-1])} or {GOOD_NAMES[-1]}. "
            f"Say which is good with --good CLASS. The classes are: {listed}."
        )
    if len(chosen) == len(classes):
        raise InputError(
            f"every class counts as good ({listed}). "
            "Add a folder of bad items, or name only the good classes with --good."
        )
    return tuple(name for name in classes if name in chosen)
