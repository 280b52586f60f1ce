"""Labelled folders: `DATA/<class>/<picture>` or `DATA/<class>/<item>/<view>`."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from cropline_models.errors import InputError
from cropline_models.limits import MAX_CLASSES
from cropline_models.pictures import list_folders, list_photographs

GOOD_NAMES = ("good", "healthy", "fresh", "sound", "normal")

Purpose: TypeAlias = Literal["train", "test", "calibrate"]

_PART = re.compile(
    r"(?P<prefix>.+[-_ ])??"
    r"(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idate|idation)?|dev)"
    r"|(?P<test>test(?:ing)?|eval(?:uation)?|hold[-_ ]?out))"
    r"(?:[-_ ]?(?:set|data|dataset|images|split|[0-9]+))?"
)
_PLAIN_PARTS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})
_LAYOUT = "Arrange pictures as DATA/<class>/<picture>, or DATA/<class>/<item>/<view>."


@dataclass(frozen=True)
class Item:
    """One fruit or leaf. Its name is that of its file or folder."""

    name: str
    label: str
    views: tuple[Path, ...]


def read_dataset(folder: str | os.PathLike[str], purpose: Purpose = "train") -> list[Item]:
    """List every item, class by class, in natural order. No picture is decoded."""
    by_label: dict[str, list[Item]] = {}
    for part in find_parts(folder, purpose):
        earlier = list(by_label)
        if len(folders := list_folders(part)) > MAX_CLASSES:
            raise InputError(
                f"{part} has {len(folders)} classes, and the limit is {MAX_CLASSES}. {_LAYOUT}"
            )
        names = {path.name.casefold() for path in folders}
        for path in folders:
            label = match_class(path.name, earlier) or as_text(path.name)
            items = read_class(path, label, purpose)
            _refuse_classes_within(items, names - {path.name.casefold()})
            by_label.setdefault(label, []).extend(items)
    if not (items := [item for items in by_label.values() for item in items]):
        raise InputError(f"{folder} has no class folders with pictures. {_LAYOUT}")
    return items


def read_test_part(folder: str | os.PathLike[str]) -> list[Item]:
    """The items that a split folder keeps from training. Any other folder has none."""
    try:
        trained = set(read_dataset(folder))
        return [item for item in read_dataset(folder, "test") if item not in trained]
    except InputError:  # A part is missing, which the command that needs it says.
        return []


def find_parts(folder: str | os.PathLike[str], purpose: Purpose = "train") -> list[Path]:
    """The folder itself or, if it is split, the parts that serve the purpose.

    Training takes train and val, and a test takes test. Where there is no test part, val serves
    as one and is not trained on. Calibration of a model trained elsewhere takes val, else test.
    """
    inner = _unwrapped(Path(folder))
    folder = inner if list_folders(inner) else Path(folder)  # Otherwise that is its only class.
    folders = list_folders(folder)
    matches = {path: m for path in folders if (m := _PART.fullmatch(path.name.casefold()))}
    # "lemons_test" is a part only beside "lemons_train"; "not_valid" is a class.
    prefixes = {None} | {m["prefix"] for m in matches.values() if m["train"]}
    kinds = {path: m.lastgroup for path, m in matches.items() if m["prefix"] in prefixes}
    if ("train" not in kinds.values() and len(kinds) < len(folders)) or not kinds:
        if stray := [path for path, kind in kinds.items() if kind == "test"]:
            raise InputError(
                f"{stray[0]} lies among the classes. Move them into {folder / 'train'}, or "
                "rename it if it is a class."
            )
        return [folder]
    train, val, test = (
        [_unwrapped(path) for path, kind in kinds.items() if kind == wanted and is_used(path)]
        for wanted in ("train", "val", "test")
    )
    by_purpose = {"train": train + val if test else train, "test": test or val}
    if parts := by_purpose.get(purpose, val or test):
        return parts
    raise InputError(
        f"{folder} is split into parts, and has none to {purpose} on. Add one, or name the part "
        f"to use, such as {next(iter(kinds))}."
    )


def is_used(part: Path, depth: int = 3) -> bool:
    """Whether it holds a photograph, as deep as a labelled folder has them."""
    return bool(list_photographs(part)) or (
        depth > 0 and any(is_used(path, depth - 1) for path in list_folders(part))
    )


def loose_items(folder: Path, label: str) -> list[Item]:
    """An item for each picture that lies directly in the folder."""
    return [Item(as_text(path.name), label, (path,)) for path in list_photographs(folder)]


def read_class(folder: Path, label: str, purpose: Purpose) -> list[Item]:
    folder = _unwrapped(folder)
    items = loose_items(folder, label)
    folders = list_folders(folder)
    if not items and folders and all(path.name.casefold() in _PLAIN_PARTS for path in folders):
        # Some sets are split inside each class.
        parts = find_parts(folder, purpose)
        return [item for part in parts for item in read_class(part, label, purpose)]
    for path in folders:
        if nested := [inner for inner in list_folders(path) if list_photographs(inner)]:
            raise InputError(f"the pictures in {nested[0]} lie too deep. {_LAYOUT}")
        if views := list_photographs(path):
            items.append(Item(as_text(path.name), label, tuple(views)))
    return items


def _unwrapped(folder: Path) -> Path:
    """Unpacking `good.zip` often gives `good/good`."""
    inner = list_folders(folder)
    wraps = [path.name.casefold() for path in inner] == [folder.absolute().name.casefold()]
    return inner[0] if wraps and not list_photographs(folder) else folder


def _refuse_classes_within(items: Sequence[Item], other_classes: set[str]) -> None:
    """As in `DATA/monday/good`, where many fruit would count as the views of one."""
    names = [item.name.casefold() for item in items]
    for item, name in zip(items, names, strict=True):
        if name in GOOD_NAMES or other_classes.issuperset(names):
            raise InputError(
                f"{item.views[0].parent} is named like a class, but lies where one item's views "
                f"belong. {_LAYOUT}"
            )


def as_text(name: str | Path) -> str:
    """A file name as valid Unicode, with accents spelt alike on macOS and Linux."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def match_class(name: str, classes: Sequence[str]) -> str | None:
    """The class with this name, or else the one that differs only in letter case."""
    name = as_text(name)
    if name in classes:
        return name
    return next((known for known in classes if known.casefold() == name.casefold()), None)


def has_good(classes: Sequence[str], asked: Sequence[str]) -> bool:
    return bool(asked) or any(name.casefold() in GOOD_NAMES for name in classes)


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
